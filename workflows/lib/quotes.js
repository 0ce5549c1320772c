// Finds a quote in a page.

const AROUND = 600
const MIN_QUOTE = 6
const LINK_TARGET = /(?<=\])\((?:[^()\s\\]|\\.|\([^()\s]{0,200}\)){0,2000}( "[^"]{0,200}")?\)/g
const ITEM_NUMBER = /^ *\d+[.)] /gm
const WORD = /[\p{L}\p{M}\p{N}]{1,40}/gu

/** Only letters and digits count, so spacing, case, punctuation and Markdown may differ. */
function wordsOf(text) {
  let letters = ''
  const words = [...text.matchAll(WORD)].map(({ 0: word, index }) => {
    letters += word.normalize('NFKC').toLowerCase()
    return { from: index, to: index + word.length, lettersSoFar: letters.length }
  })
  return { letters, words }
}

/**
 * Gives a function from a quote to its `passage` and the heading that it stands `under`.
 * The passage is the page's own text, since `2*8` is not `28`, and `Mb` is not `MB`.
 */
export function quoteFinder(markdown) {
  const page = markdown.replace(LINK_TARGET, '')
  let readings
  return (quote) => {
    // A list is quoted with its numbers, or without.
    readings ??= [...new Set([page, page.replace(ITEM_NUMBER, (number) => ' '.repeat(number.length))])].map(wordsOf)
    const wanted = wordsOf(quote.replace(LINK_TARGET, '')).letters
    const reading = wanted.length >= MIN_QUOTE && readings.find(({ letters }) => letters.includes(wanted))
    if (!reading) return undefined
    const { letters, words } = reading
    const at = letters.indexOf(wanted)
    const { from } = words.find(({ lettersSoFar }) => lettersSoFar > at)
    const { to } = words.find(({ lettersSoFar }) => lettersSoFar >= at + wanted.length)
    const under = page.slice(0, from).match(/^#{1,6} .*/gm)?.at(-1).slice(0, 200)
    return { under, passage: page.slice(Math.max(0, from - AROUND), to + AROUND) }
  }
}
