import fc from "fast-check"

const path = fc.constantFrom("a", "a/b", "a/b/c", "d e", "d e/文", ".env")
const action = fc.constantFrom(
  "echo 1 >",
  "echo 2 >",
  "printf 'x\\r\\n' >",
  "install /etc/hosts",
  "ln -s nowhere",
  "rm -f",
)
export const EDITS = fc.array(fc.tuple(action, path), { minLength: 1, maxLength: 5 })

/** Each edit first clears its way, so files, links and folders take one another's places. */
export function scriptFor(list: [string, string][]): string {
  const clear = (name: string) => `for f in a a/b "d e"; do [[ "${name}" != "$f"/* || -d $f ]] || rm -f "$f"; done`
  return list
    .map(([act, name]) => `${clear(name)}; rm -rf "${name}"; mkdir -p "$(dirname "${name}")"; ${act} "${name}"`)
    .join("\n")
}

/** Prints every file and link. */
export const PICTURE =
  "find . -name .git -prune -o -type l -print -exec readlink {} ';' -o -type f -exec cksum {} + | sort"
