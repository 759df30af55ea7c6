// The little Markdown that a dossier uses: sections, paragraphs, quotes, bold, code and [[links]].

import { h, words } from "../dom.js";

const INLINE = /\\(?<escaped>.)|\*\*(?<bold>[\w ]+)\*\*|`(?<code>[^`]+)`|\[\[(?<slug>[\w-]+)\]\]/g;

/** What stands before the first section is left out. `link` draws a link, given its name. */
export function dossierSections(markdown, link) {
  const [, ...sections] = markdown.split(/^## /m);
  return sections.map((section) => {
    const [title, ...lines] = section.split("\n");
    return { title, body: blocks(lines.join("\n"), link) };
  });
}

function blocks(markdown, link) {
  const block = (text) =>
    text.startsWith(">")
      ? h("blockquote.prose", blocks(text.replaceAll(/^> ?/gm, ""), link))
      : h("p.words", inline(text, link));
  return markdown
    .trim()
    .split(/\n{2,}/)
    .map(block);
}

function inline(text, link) {
  const parts = [];
  let place = 0;
  for (const match of text.matchAll(INLINE)) {
    parts.push(text.slice(place, match.index), piece(match.groups, link));
    place = match.index + match[0].length;
  }
  return [...parts, text.slice(place)];
}

function piece({ escaped, bold, code, slug }, link) {
  if (escaped) return escaped;
  if (bold) return h("strong", bold);
  if (code) return h("code", words(code.trim()));
  return link(slug);
}
