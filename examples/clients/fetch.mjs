// Asks from a place, then has a task done there. Usage: WARDROOM_KEY=KEY node fetch.mjs NETWORK LON LAT

const [network, lon, lat] = process.argv.slice(2);
const location = { lon: Number(lon), lat: Number(lat) };

/**
 * @param {string} path
 * @param {object} body
 */
async function post(path, body) {
  const response = await fetch((process.env.WARDROOM_URL ?? "http://127.0.0.1:7700") + path, {
    method: "POST",
    headers: { Authorization: `Bearer ${process.env.WARDROOM_KEY}`, "Idempotency-Key": crypto.randomUUID() },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

const messages = [{ role: "user", content: "When do you close?" }];
const completion = await post("/v1/chat/completions", { model: network, location, messages });
console.log(`${completion.model}: ${completion.choices[0].message.content}`);

const task = await post("/v1/tasks?wait=5m", { network, location, goal: "Find out when you close." });
console.log(`${task.id} is ${task.state}: ${task.result ?? task.error}`);
