- scenario_id: quote
  turns:
    - input: Where is NVDA trading?
      expected_response: "184.20"
  expected_trajectory: [get_stock_data]

- scenario_id: news
  turns:
    - input: Any news on semiconductors?
      expected_response: Foundries raise their capacity plans
  expected_trajectory: [search_news]
