import { cpus } from "node:os"
import { HOSTS, type Version } from "../bed/index.ts"
import { benchBill } from "./bill/bill.ts"
import { benchServer } from "./bill/server.ts"
import { benchCopy } from "./copy.ts"
import { benchForecast } from "./forecast.ts"
import { benchGoal } from "./goal.ts"
import { benchGoalTokens } from "./goal-tokens.ts"
import { benchHost } from "./host.ts"
import { benchLocal } from "./local.ts"
import { benchBytes, benchPace, benchRuns } from "./runs.ts"
import type { Scenario } from "./scenarios.ts"

const picked = ({ name }: Scenario) => new RegExp(process.env.SCENARIO ?? "").test(name)
const onEachHost = (bench: (version: Version) => Promise<void>) => async () => {
  for (const version of HOSTS) await bench(version)
}
const PARTS: Record<string, () => Promise<void>> = {
  local: benchLocal,
  copy: benchCopy,
  goal: onEachHost(benchGoal),
  tokens: onEachHost(benchGoalTokens),
  forecast: benchForecast,
  bill: onEachHost(benchBill),
  server: onEachHost(benchServer),
  bytes: onEachHost(benchBytes),
  host: onEachHost(benchHost),
  pace: onEachHost(benchPace),
  small: onEachHost((version) => benchRuns(version, 0, picked)),
  large: onEachHost((version) => benchRuns(version, 20_000, picked)),
}

const asked = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PARTS)
const unknown = asked.find((name) => !(name in PARTS))
if (unknown) throw new Error(`The benchmark has no part "${unknown}". Its parts are: ${Object.keys(PARTS).join(", ")}.`)
console.log(`The model is scripted. Node ${process.version}, ${cpus().length} cores of ${cpus()[0]?.model}.`)
for (const name of asked) await PARTS[name]?.()
