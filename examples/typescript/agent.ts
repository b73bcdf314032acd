// An agent that is stuck. Start `offrail serve` with `mode = "enforce"` under `[server]`, then: npm install && npm start

import { Halted, Run } from "./offrail.js";

async function getOrder({ id }: { id: string }): Promise<string> {
  throw new Error(`no order ${id}`);
}

const run = new Run("support-agent");
try {
  await run.start("Where is order A-1001?");
  for (let step = 0; step < 20; step++) {
    // Here a model would choose the call, and be given the result.
    console.log(await run.call("get_order", { id: "A-1001" }, getOrder));
  }
  await run.answer("I could not find that order.");
} catch (error) {
  if (!(error instanceof Halted)) throw error;
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await run.end();
}
