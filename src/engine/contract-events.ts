import * as z from "zod/mini"

export const ContractEvent = z.discriminatedUnion("type", [z.object({ type: z.literal("round"), round: z.number() })])
export type ContractEvent = z.infer<typeof ContractEvent>
