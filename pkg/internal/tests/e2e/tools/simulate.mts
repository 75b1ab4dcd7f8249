// Decides IAM requests with @cloud-copilot/iam-simulate, which shares no code with evalgate's own evaluator.
//
//     node simulate.mts FOLDER_WITH_NODE_MODULES CASES.json
//
// It prints one outcome for each request, in order: Allowed, ImplicitlyDenied, ExplicitlyDenied, or what was invalid.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

interface Request {
  Action: string;
  Resource: string;
  Context: Record<string, string> | null;
}

interface Case {
  policy: object;
  requests: Request[];
}

// The package is installed outside the repository, so the part of it that is used is declared here.
interface Simulator {
  runSimulation(simulation: object, options: object): Promise<{ resultType: "error"; errors: object } | { resultType: "single" | "wildcard"; overallResult: string }>;
}

const account = "123456789012";
const [folder, path] = process.argv.slice(2);
const simulator = createRequire(join(folder, "index.js"))("@cloud-copilot/iam-simulate") as Simulator;

// Roles and keys need a policy of their own too. This is the usual one, which leaves the decision to the caller's account.
function trustInAccount(action: string): object | undefined {
  if (!/^(sts|kms):/.test(action)) return undefined;
  const statement = { Effect: "Allow", Principal: { AWS: `arn:aws:iam::${account}:root` }, Action: action };
  return { Version: "2012-10-17", Statement: [action.startsWith("kms:") ? { ...statement, Resource: "*" } : statement] };
}

async function decide(policy: object, request: Request): Promise<string> {
  const result = await simulator.runSimulation(
    {
      request: {
        principal: `arn:aws:iam::${account}:role/caller`,
        action: request.Action,
        resource: { resource: request.Resource, accountId: account },
        contextVariables: request.Context ?? {},
      },
      identityPolicies: [{ name: "policy", policy }],
      resourcePolicy: trustInAccount(request.Action),
      serviceControlPolicies: [],
      resourceControlPolicies: [],
    },
    {},
  );
  return result.resultType === "error" ? JSON.stringify(result.errors) : result.overallResult;
}

const outcomes: string[] = [];
for (const { policy, requests } of JSON.parse(readFileSync(path, "utf8")) as Case[]) {
  for (const request of requests) outcomes.push(await decide(policy, request));
}
console.log(JSON.stringify(outcomes));
