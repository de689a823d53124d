network: n
timezone: Europe/Paris
hours: mon-fri 09:00-12:00, 14:00-18:30; sat 22:00-02:00
holidays: {2040-12-25: closed}
budget: {tokens: 1000, per: day}
models: {default: {base_url: "http://127.0.0.1:9/v1", model: m, api_key: {secret: K}, timeout: 2m}}
tools:
  look: &tool
    http: {url: "http://127.0.0.1:9/{{ n }}"}
    parameters: {type: object, properties: {n: {type: integer}}, required: [n]}
  again: {<<: *tool, approval: {by: [boss], expires: 2h}}
knowledge: [{title: Hours, text: We open at nine.}]
modules: {social: true, calendar: {resources: [stand]}, campaigns: {cap: {messages: 3, per: 7d}}}
communities: [{id: a, rooms: [{id: r, schedules: {count: {cron: "0 9 * * 1", goal: Count.}}}], area: {type: Polygon, coordinates: [[[170, 0], [-170, 0], [-170, 9], [175, -5]]]}}]
