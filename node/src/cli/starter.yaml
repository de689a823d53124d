# A network is an organisation. Check this file with `wardroom check`, and make it live with `wardroom apply`.
network: my-business
name: My Business
timezone: Europe/London
# Every agent knows this. Write plain facts, one to a sentence.
context: |
  We sell and repair kettles.
  Anything can be returned within 30 days.

# With no `models`, the small embedded model answers. For a better one, name an OpenAI-compatible server:
# models:
#   default:
#     provider: openai
#     base_url: http://127.0.0.1:11434/v1
#     model: qwen3
#     api_key: {secret: LLM_KEY}      # if it needs one; the node reads WARDROOM_SECRET_LLM_KEY

# A community is a branch or a district. Try: wardroom ask --at -0.1276,51.5072 "When are you open?"
communities:
  - id: central
    name: Central
    # Longitude comes first. An area can also be GeoJSON, or {file: borders.geojson}.
    area: {circle: {lon: -0.1276, lat: 51.5072, radius_m: 3000}}
    context: The Central shop is open from 9 am to 6 pm.
    rooms:
      # A room with no area covers its community, and one with no topics takes whatever no other room does.
      - id: shop
        context: A kettle costs £30.
      - id: repairs
        topics: [repair, broken, leak]
        context: A repair costs £12 and takes two days.
      # Only keys in the audience may enter: wardroom key create --role member --scope my-business --audience staff
      - id: office
        audience: [staff]
        topics: [rota, stock]
        context: The rota is posted on Fridays.
