// A process of its own for each size, so that memory is counted from nothing. It loads the engine as users do.
import { load } from "../../bin/load.js"

const { measureEngine } = await load("test/bench/engine-runs.ts")
console.log(JSON.stringify(await measureEngine(Number(process.argv[2]))))
