// Runs a prepared statement again and again. test/e2e/drivers_test.go has the contract of all probes.
const { setTimeout: sleep } = require("node:timers/promises");
const { Client } = require("pg");

async function probe() {
  const client = new Client({
    connectionString: process.env.DATABASE_URL,
    connectionTimeoutMillis: 2000,
    options: "-c search_path=shop",
    statement_timeout: 50000,
  });
  client.on("error", () => {}); // the next query fails too
  try {
    await client.connect();
    for (;;) {
      const { rows } = await client.query({ name: "probe", text: process.env.QUERY, values: ["node-postgres"], rowMode: "array" });
      console.log("ok", rows[0][0]);
      await sleep(200);
    }
  } catch (error) {
    console.log("error", error.message);
    client.connection.stream.destroy();
  }
}

(async () => {
  for (;;) {
    await probe();
    await sleep(200);
  }
})();
