# The business that `wardroom demo` runs. It is invented, and its borders are drawn freehand.
network: harbour
name: Harbour Bikes
timezone: America/New_York
context: |
  Harbour Bikes rents and repairs bicycles at four shops in New York.
  Every rental includes a helmet and a lock.
  Riders must be at least 16 years old to rent a bike.
  A booking can be cancelled for free until 24 hours before it starts.
  We accept credit cards and phone payments, but not cash.

# The booking system is invented too, so these addresses lead nowhere. The cases in cases.yaml stub both tools.
tools:
  find_booking:
    description: Look up a booking by its number.
    http: {method: GET, url: "https://bookings.harbour.example/bookings/{{ booking_number }}"}
    parameters: &booking
      type: object
      properties: {booking_number: {type: string}}
      required: [booking_number]
    effect: read
  cancel_booking:
    description: Cancel a booking.
    http: {url: "https://bookings.harbour.example/cancellations"}
    parameters: *booking
    approval: true

# Beside the plain `assistant`, which has no tools.
agents:
  bookings:
    instructions: Help customers with their bookings. If a tool fails, say so, and never claim that it worked.
    capabilities: [find_booking, cancel_booking]

communities:
  - id: downtown
    name: Downtown
    area:
      type: Polygon
      coordinates: [[[-74.020, 40.704], [-74.014, 40.699], [-74.000, 40.705], [-73.977, 40.710], [-73.971, 40.727],
                     [-74.011, 40.743], [-74.017, 40.719], [-74.020, 40.704]]]
    context: |
      The Downtown shop is open every day from 8 am to 8 pm.
      The shop's address is 12 Slip Lane, beside the ferry terminal.
      The shop's phone number is 212-555-0141.
    rooms:
      - id: rentals
        name: Rentals
        context: |
          A city bike costs $12 an hour or $40 for the whole day.
          An electric bike costs $20 an hour.
          The deposit is $100 for each bike.
      - id: repairs
        name: Repairs
        topics: [repair, flat tyre, puncture, brakes, chain, gears, broken, tune-up]
        context: |
          Fixing a flat tyre costs $15 and takes about 20 minutes.
          New brake pads cost $25, fitted.
          Repairs are guaranteed for 90 days.
      - id: pier
        name: Pier kiosk
        area: {circle: {lon: -74.0070, lat: 40.7035, radius_m: 150}}
        context: |
          Guided harbour tours leave the pier kiosk at 10 am and 2 pm.
          A tour ticket costs $55, including the bike.
          Lockers for bags are free at the kiosk.
        live:
          greeter:
            hz: 2
            position: centre
            capabilities: [tasks.create]
            intents:
              greet:
                description: Someone has been waiting a long time.
                when: entity.dwell_s >= 90
                cooldown: 10m
                rate: {times: 4, per: 1m}
                do:
                  - say: "Hello, {{ entity.id }}. Sorry for the wait; I will find out when the next tour leaves."
                  - task: {goal: "When do guided tours leave the pier kiosk? Find out for {{ entity.id }}."}
                  - move: "{{ entity }}"
      - id: stockroom
        name: Stockroom
        audience: [staff]
        topics: [stock count, supplier delivery, reorder parts]
        context: |
          Suppliers deliver parts on Tuesday mornings.
          Inner tubes are reordered when fewer than 30 are left.

  - id: park
    name: Central Park
    area:
      type: Polygon
      coordinates: [[[-73.996, 40.773], [-73.958, 40.758], [-73.942, 40.776], [-73.934, 40.791], [-73.971, 40.806],
                     [-73.996, 40.773]]]
    context: |
      The Central Park shop is open every day from 7 am to 6 pm.
      The shop's address is 3 Bridle Row, at the park's south-west gate.
      The shop's phone number is 212-555-0162.
    rooms:
      - id: rentals
        name: Rentals
        context: |
          A city bike costs $15 an hour or $50 for the whole day.
          A tandem costs $28 an hour.
          Child seats are free and carry children up to 40 pounds.
          The loop around the park is 6 miles long.
      - id: repairs
        name: Repairs
        topics: [repair, flat tyre, puncture, brakes, chain, gears, broken, tune-up]
        context: |
          Fixing a flat tyre costs $18 and takes about 30 minutes.
          A full tune-up costs $90 and takes two days.

  - id: williamsburg
    name: Williamsburg
    area:
      type: Polygon
      coordinates: [[[-73.970, 40.706], [-73.957, 40.698], [-73.936, 40.702], [-73.927, 40.719], [-73.947, 40.737],
                     [-73.962, 40.735], [-73.970, 40.706]]]
    context: |
      The Williamsburg shop is open from 10 am to 10 pm, and is closed on Mondays.
      The shop's address is 88 Cooperage Street, under the bridge.
      The shop's phone number is 718-555-0117.
    rooms:
      - id: rentals
        name: Rentals
        context: |
          A city bike costs $9 an hour or $30 for the whole day.
          A cargo bike costs $22 an hour and carries up to 200 pounds.
          Students get 15% off with a student card.
      - id: repairs
        name: Repairs
        topics: [repair, flat tyre, puncture, brakes, chain, gears, broken, tune-up]
        context: |
          Fixing a flat tyre costs $12 and takes about 15 minutes.
          A new chain costs $35, fitted.
          A free repair class runs every Thursday at 7 pm.

  - id: astoria
    name: Astoria
    area:
      type: Polygon
      coordinates: [[[-73.941, 40.766], [-73.925, 40.751], [-73.903, 40.757], [-73.897, 40.775], [-73.912, 40.790],
                     [-73.937, 40.777], [-73.941, 40.766]]]
    context: |
      The Astoria shop is open from 9 am to 5 pm on weekdays, and is closed at weekends.
      The shop's address is 41 Foundry Court, opposite the swimming pool.
      The shop's phone number is 718-555-0193.
    rooms:
      - id: rentals
        name: Rentals
        context: |
          A city bike costs $8 an hour or $28 for the whole day.
          A monthly pass costs $120.
          Returning a bike late costs $5 for every 15 minutes.
      - id: repairs
        name: Repairs
        topics: [repair, flat tyre, puncture, brakes, chain, gears, broken, tune-up]
        context: |
          Fixing a flat tyre costs $10 and takes about 15 minutes.
          We collect broken bikes from your home for $20.
