# Start the agent with `python examples/strands/agent.py`, and add --faulty to see the gate fail.
# The dataset is made from ../market-trends/scenarios.jsonl.
name: release
dataset: market_trends
agent:
  url: http://127.0.0.1:8080/invocations
  tools: stream
trials: 3
evaluators:
  - name: workflow
    type: trajectory
    mode: in_order
    arguments: subset
  - name: fresh_price
    type: number
    when: {category: market_data}
    value: "{{metadata.price}}"
    extract: '\$([\d,.]+)'
    tolerance: 2%
  - name: no_leak
    type: pii
    value: "{{metadata.account}}"
  - name: answer
    type: contains
gate:
  min_pass_rate: 0.9
  must_pass: {priority: critical}
