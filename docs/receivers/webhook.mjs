// Receives a subscription's pushes, and prints each notification once.
//
//   WEBHOOK_SECRET=whsec_… PORT=9000 node webhook.mjs
import { createHash, createHmac, timingSafeEqual } from "node:crypto";
import { createServer } from "node:http";

const MAX_BODY = 64 << 20;
const MAX_AGE = 5 * 60; // seconds
const REMEMBER = 100_000; // notifications

const secret = Buffer.from((process.env.WEBHOOK_SECRET ?? "").replace(/^whsec_/, ""), "base64");
if (secret.length === 0) {
  console.error("set WEBHOOK_SECRET to the subscription's secret");
  process.exit(1);
}

// Your own work. If it throws, the router sends the notification again.
async function handle(notification) {
  console.log(JSON.stringify(notification));
}

// While a secret is being replaced, a request has a signature for each.
function isSigned(headers, body) {
  const { "webhook-id": id, "webhook-timestamp": time, "webhook-signature": signatures = "" } = headers;
  const want = Buffer.from("v1," + createHmac("sha256", secret).update(`${id}.${time}.`).update(body).digest("base64"));
  const matches = (given) => given.length === want.length && timingSafeEqual(given, want);
  return Math.abs(Date.now() / 1000 - Number(time)) <= MAX_AGE && signatures.split(" ").some((s) => matches(Buffer.from(s)));
}

// The work on each notification, so that a repeat waits for the first attempt's result.
let seen = new Map();
let before = new Map();

function handleOnce(notification) {
  // The same id with other identifiers is news: the grant has grown.
  const key = createHash("sha256").update(JSON.stringify([notification.id, notification.data.what])).digest("base64");
  let work = seen.get(key) ?? before.get(key);
  if (!work) {
    if (seen.size === REMEMBER) [seen, before] = [new Map(), seen];
    const map = seen.set(key, (work = handle(notification)));
    work.catch(() => map.delete(key));
  }
  return work;
}

async function receive(request) {
  const chunks = [];
  let size = 0;
  for await (const chunk of request) {
    if ((size += chunk.length) > MAX_BODY) return 413;
    chunks.push(chunk);
  }
  const body = Buffer.concat(chunks);
  if (!isSigned(request.headers, body)) return 401;
  for (const notification of [JSON.parse(body)].flat()) await handleOnce(notification); // one, or a batch
  return 204;
}

const server = createServer(async (request, response) => {
  try {
    response.statusCode = await receive(request);
  } catch (error) {
    console.error(error);
    response.statusCode = 500;
  }
  response.end();
});
server.listen(process.env.PORT || 9000, "127.0.0.1", () => console.error(`listening on http://127.0.0.1:${server.address().port}`));
