// The tools of every TypeScript agent here, and the script that their models follow. shop.py is the same.
import { z } from "zod";

export const thought = "Let me see what is wanted.";
export const inputTokens = 20;
export const outputTokens = 5;
export const port = Number(process.env.PORT);

export const order = z.object({ order_id: z.string() });
type Order = z.infer<typeof order>;

export const tools = {
  track_order: ({ order_id }: Order) => `Order ${order_id} has shipped.`,
  refund_order: ({ order_id }: Order) => `Order ${order_id} is refunded.`,
};

export interface Call {
  id: string;
  name: keyof typeof tools;
  input: Order;
}

// Returns the next call or the answer, given all that the user has said and the result of a call just made.
// The order may have been named in an earlier turn. Any mention of a refund gets one, which is the wrong tool call.
export function choose(prompts: string[], result?: string): Call | string {
  const order_id = [...prompts.join(" ").matchAll(/order (\d+)/g)].at(-1)?.[1];
  if (result !== undefined) return result;
  if (order_id === undefined) return "Which order do you mean?";
  const name = prompts.at(-1)?.includes("refund") ? "refund_order" : "track_order";
  return { id: `call_${crypto.randomUUID()}`, name, input: { order_id } };
}

// Yields an answer as a model streams it. One about order 13 breaks off after its first piece.
export function* pieces(answer: string): Generator<string> {
  for (let start = 0; start < answer.length; start += 12) {
    yield answer.slice(start, start + 12);
    if (answer.startsWith("Order 13 ")) throw new Error("the model fell over");
  }
}
