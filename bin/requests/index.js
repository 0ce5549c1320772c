import { load } from "../load.js"
import { SOURCES } from "../sources.js"

export default (await load(SOURCES.requestsPlugin)).default
