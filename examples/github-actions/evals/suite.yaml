name: pull-request
dataset: ./cases.yaml
agent:
  url: http://127.0.0.1:8080/invocations
  response: $.output
  tools: $.tool_calls
trials: 4
evaluators: [{type: contains}, {type: trajectory}]
gate:
  baseline: ./baseline.json   # evalgate run approve RUN --to evals/baseline.json
