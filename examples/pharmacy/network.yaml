# A chain of 120 pharmacies, one for each row of branches.csv. The firm, its branches and their addresses are invented,
# and the phone numbers are from a range that is kept for fiction.
network: pharmacy
name: Quillwort Pharmacy
timezone: Europe/London
context: |
  Quillwort Pharmacy delivers within 3 km of each branch.
  Unopened goods can be returned within 30 days, with their order number.
  Prescription medicines cannot be returned.

# These hold for every branch, whatever its week is.
holidays:
  Dec 25: closed
  Jan 1: 10:00-16:00

tools:
  refund:
    description: Refund an order.
    http: {url: "http://127.0.0.1:9000/refund"}
    parameters:
      type: object
      properties: {order: {type: string}}
      required: [order]
    approval: {by: [manager]}

agents:
  assistant:
    instructions: |
      Help this branch's customers, briefly and in their language. Rely only on what you are told here.
      Never give medical advice; call the staff for that, and whenever someone asks for a person.
      If another department fits better, transfer the conversation to it.
      A refund needs the manager's approval, so do not promise one.
    capabilities: [refund, conversation.transfer, conversation.staff, memory.write]

communities:
  - each: {file: branches.csv, id: code, name: branch, lon: longitude, lat: latitude, radius_m: 3000}
    context: |
      The {{ branch }} branch is at {{ address }}.
      The branch's phone number is {{ phone }}.
    hours:
      mon-fri: "{{ weekdays }}"
      sat: "{{ saturday }}"
      sun: "{{ sunday }}"
    rooms:
      - id: prescriptions
        name: Prescriptions
        topics: [prescription, repeat medicine, refill]
        context: A prescription is ready two working days after it reaches us.
      - id: vaccinations
        name: Vaccinations
        topics: [vaccination, vaccine, flu jab]
        context: A flu vaccination costs £18 and needs no appointment.
      - id: deliveries
        name: Deliveries
        topics: [delivery, deliver, courier, parcel]
        context: Orders that are placed by noon are delivered on the same day.
      - id: refunds
        name: Refunds
        topics: [refund, money back, return, overcharged]
        context: An approved refund reaches the customer's card within five working days.

  # The duty branch. It keeps all that its row gives it, but for these keys.
  - id: "001"
    name: Central Duty Pharmacy
    context: |
      The Central Duty Pharmacy is at 1 Market Arcade. At night, ring the bell beside the hatch.
      The branch's phone number is 0121 496 0101.
    holidays: {Dec 25: usual, Jan 1: usual}
