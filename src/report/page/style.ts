export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f6f7f9; --card: #fff; --well: #f3f4f7; --line: #dfe2e8; --text: #1b1f27; --muted: #616a7a;
  --good: #167a3c; --bad: #c62f34; --warning: #946200; --busy: #2f62d9; --worked: #9db4e6; --critical: #e07a1f;
  --added: #e6f6ea; --removed: #fdebec; --added-word: #abe5ba; --removed-word: #f8bcbf;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #101217; --card: #191c23; --well: #111318; --line: #2d323d; --text: #e4e7ed; --muted: #949cab;
    --good: #58c983; --bad: #f47b7f; --warning: #e2b343; --busy: #7ba3fa; --worked: #47619c; --critical: #f09a45;
    --added: #15291d; --removed: #321b1e; --added-word: #1f5a33; --removed-word: #72292e;
  }
}
* { box-sizing: border-box }
body {
  max-width: 1320px; margin: auto; padding: 32px 20px; background: var(--page); color: var(--text);
  font: 14px/1.5 system-ui, sans-serif; font-variant-numeric: tabular-nums; overflow-wrap: anywhere;
}
h1 { margin: 0; font-size: 26px }
h2 { margin: 0 0 10px; font-size: 16px }
h3, h4 { margin: 14px 0 4px; font-size: 13px }
h4 { color: var(--muted) }
p, ul { margin: 4px 0 }
ul { padding-left: 20px }
li { white-space: pre-wrap }
summary { cursor: pointer }
pre, code, .hunk { font: 12.5px/1.5 ui-monospace, Menlo, Consolas, monospace }
pre {
  margin: 4px 0; padding: 10px 12px; max-height: 380px; overflow: auto; white-space: pre-wrap;
  background: var(--well); border-radius: 6px;
}
section, dl div { min-width: 0; padding: 16px 18px; background: var(--card); border: 1px solid var(--line); border-radius: 10px }
section { margin-top: 14px }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(170px, 1fr)); gap: 14px; margin: 18px 0 0 }
dt { color: var(--muted) }
dd { margin: 0; font-size: 22px; font-weight: 600 }
dd.muted { font-size: 12px; font-weight: 400 }
table { width: 100%; margin-bottom: 14px; border-collapse: collapse }
th { color: var(--muted); font-weight: 500 }
th, td { padding: 4px 0; border-bottom: 1px solid var(--line); text-align: left }
.usage :is(th + th, td + td) { width: 74px; text-align: right; white-space: nowrap }
.muted { color: var(--muted) } .good { color: var(--good) } .bad { color: var(--bad) }
.warning { color: var(--warning) } .busy { color: var(--busy) }
.badge { padding: 2px 10px; border: 1px solid; border-radius: 20px; font-size: 13px; vertical-align: middle }
nav { display: flex; flex-wrap: wrap; gap: 2px 16px; margin: 14px 2px 0 }
#problems { border-left: 4px solid var(--bad) }
.problem { margin: 8px 0 }
.advice { margin-top: 12px; white-space: pre-wrap }
.advice code { padding: 1px 4px; background: var(--well); border-radius: 4px; user-select: all }
.columns-kept, #plan pre { white-space: pre }
.double { display: inline-block; width: 2ch; text-align: center }
.more > summary { padding: 2px 0; color: var(--muted) }
.phase > .more > summary { padding-left: 14px }
.columns { display: grid; grid-template-columns: repeat(2, minmax(0, 1fr)); gap: 0 36px }
.contract + .contract { margin-top: 10px; padding-top: 10px; border-top: 1px solid var(--line) }
.sides { display: grid; grid-template-columns: minmax(0, 2fr) minmax(0, 3fr); gap: 0 28px; scroll-margin-top: 60px }
.said { white-space: pre-wrap; max-height: 300px; overflow: auto }
.mission { max-height: 130px }
.round { padding: 6px 0 6px 16px; border-top: 1px solid var(--line) }
.round > summary { list-style-position: outside }
.round > summary .said { margin: 0; max-height: 110px }
.round[open] > summary .said { display: none }
.file { margin: 6px 0; border: 1px solid var(--line); border-radius: 6px; overflow: clip }
.file > summary { position: sticky; top: 0; padding: 5px 10px; background: var(--well) }
.sides .badge { padding: 0 7px; font-size: 11px }
.hunk { tab-size: 4; border-top: 1px solid var(--line) }
.hunk + .hunk { border-top: 6px double var(--line) }
.hunk > div { display: grid; grid-template-columns: 5ch 5ch 2.5ch minmax(0, 1fr); white-space: pre-wrap }
.hunk i { font-style: normal; color: var(--muted); text-align: right; white-space: pre; user-select: none }
.hunk i:nth-child(3) { text-align: center }
.added { background: var(--added) } .removed { background: var(--removed) }
mark { color: inherit } .added mark { background: var(--added-word) } .removed mark { background: var(--removed-word) }
.phase > summary { padding: 8px 0 2px }
.row { display: grid; grid-template-columns: 42% 1fr 64px 56px 64px; gap: 10px; align-items: center; padding: 1px 6px; font-size: 13px }
.row > :nth-child(n + 3) { color: var(--muted); text-align: right; white-space: nowrap; overflow: hidden }
summary.row:hover, .step[open] > summary { background: var(--well); border-radius: 4px }
.label { padding-left: 22px; text-indent: -14px }
.label.inner { padding-left: 40px }
.ticks { display: flex; justify-content: space-between }
.track { position: relative; height: 12px }
.track i { position: absolute; height: 100%; min-width: 2px; border-radius: 3px }
.legend i { display: inline-block; width: 18px; height: 10px; border-radius: 3px }
.legend span { margin-right: 10px; white-space: nowrap }
i.worked { background: var(--worked) } i.critical { background: var(--critical) } i.lost { background: var(--bad) }
i.lost.critical { outline: 2px solid var(--critical) }
i.queued { background: linear-gradient(var(--line), var(--line)) center / 100% 3px no-repeat }
.body { scroll-margin-top: 80px; margin: 4px 0 12px 18px; padding-left: 14px; border-left: 2px solid var(--line) }
a { color: var(--busy) }
.calls { margin: 4px 0; max-height: 380px; overflow: auto }
.result { margin-bottom: 8px }
.result li { white-space: normal }
.result > h3 { margin: 18px 0 6px; font-size: 14px }
.scroll {
  overflow-x: auto; background: linear-gradient(var(--card), var(--card)) right / 16px 100% no-repeat local,
    linear-gradient(to left, var(--line), transparent) right / 16px 100% no-repeat;
}
.scroll table { width: max-content; margin: 8px 0 }
.scroll :is(th, td) { max-width: min(22em, 62vw); padding: 4px 16px 4px 0; vertical-align: top }
.result :not(pre) > code:not(.place) { padding: 1px 4px; background: var(--well); border-radius: 4px }
.result .badge { padding: 0 8px; font-size: 12px; vertical-align: baseline }
.prose > :not(.scroll) { max-width: 900px }
.prose :is(p, ul, ol, blockquote) { margin: 8px 0 }
.prose > :first-child { margin-top: 0 } .prose > :last-child { margin-bottom: 0 }
.prose :is(h1, h2, h3, h4) { margin: 18px 0 6px; color: inherit; font-size: 14px }
.prose h1 { font-size: 19px } .prose h2 { font-size: 16px }
.prose blockquote { padding-left: 12px; border-left: 3px solid var(--line); color: var(--muted) }
.finding { padding: 10px 0 10px 16px; border-top: 1px solid var(--line) }
.finding > summary { list-style-position: outside }
.finding > .prose { margin-top: 6px }
.place { display: block; margin-top: 2px }
.result > * + .fields { margin-top: 10px; padding-top: 10px; border-top: 1px solid var(--line) }
.field { display: grid; grid-template-columns: 150px minmax(0, 1fr); gap: 0 12px; margin: 4px 0 }
.field.wide { display: block; margin: 10px 0 }
.field > div > :is(ul, pre), .field > div > .fields > :first-child, li > .fields > :first-child { margin-top: 0 }
@media (max-width: 1000px) {
  .columns, .sides { grid-template-columns: minmax(0, 1fr) }
}
@media (max-width: 760px) {
  body { padding: 20px 10px }
  section, dl div { padding: 12px }
  .hunk > div { grid-template-columns: 0 4.5ch 2ch minmax(0, 1fr) }
  .hunk i:first-child { visibility: hidden }
  header dl { grid-template-columns: 1fr 1fr }
  .field { grid-template-columns: 90px minmax(0, 1fr) }
  .field:has(.field) { display: block }
  .field .field { display: block; padding-left: 12px }
  .usage { font-size: 12px }
  .usage :is(th + th, td + td) { width: auto; padding-left: 8px }
  .row { grid-template-columns: 1fr 52px; gap: 0 10px }
  .row > :first-child { grid-column: 1 / -1 }
  .row > :nth-child(n + 4) { display: none }
}
`
