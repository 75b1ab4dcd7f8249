model_list:
  - model_name: shop
    litellm_params: {model: scripted/shop}
litellm_settings:
  custom_provider_map:
    - {provider: scripted, custom_handler: litellm_model.model}
router_settings:
  num_retries: 0
  disable_cooldowns: true
