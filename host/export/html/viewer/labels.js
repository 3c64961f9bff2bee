/** @file How a function is shown, wherever it appears outside the canvas. */
import { tintColor, tintOf } from './colors.js';
import { element, withAttributes } from './dom.js';
import { baseName, briefName, lineLabel, shortName, splitScope } from './format.js';

/** @import { Func } from './profile.js' */

/** @type {Record<string, string>} */
const MARK_MEANINGS = {
    '[truncated]': 'These stacks did not reach their root. The Trust tab says why.',
    '[joined]': 'The root of these stacks comes from another sample of the same thread.',
    '[fp-chain]': 'The root of these stacks comes from frame pointers.',
};

/**
 * @param {import('./colors.js').Tint} tint
 * @param {boolean} isDark
 */
export function swatch(tint, isDark) {
    const made = element('i', 'swatch');
    made.style.background = tintColor(tint, isDark);
    return made;
}

/**
 * Where room is short, the parameters give way first, and then the namespaces.
 * @param {Func} func
 * @param {boolean} isDark
 */
export function functionLabel(func, isDark, withParameters = false) {
    const brief = briefName(func.name), [scope, tail] = splitScope(brief);
    const rest = func.name.startsWith(brief) ? func.name.slice(brief.length) : '<…>';
    const text = element('span', 'name-parts',
        scope && element('span', 'clipped muted scope', scope),
        element('span', 'clipped', tail),
        withParameters && rest && element('span', 'clipped muted parameters', rest));
    const label = element('span', 'label', swatch(tintOf(func), isDark), text,
        func.inlined && element('span', 'tag', 'inlined'));
    return withAttributes(label, { title: func.name });
}

/** @param {import('./profile.js').Line} line */
export function sourceLabel(line) {
    return withAttributes(element('span', 'clipped', lineLabel(line)), { title: line.source });
}

/**
 * The whole name, if a heading with its short form leaves something out.
 * @param {string} name
 */
export function signature(name) {
    return name !== shortName(name) && element('p', 'signature muted', name);
}

/**
 * Where a function comes from, in words.
 * @param {Func} func
 */
export function functionOrigin({ name, file, kind, inlined }) {
    if (kind === 'mark')
        return MARK_MEANINGS[name];
    const kinds = { user: '', kernel: 'kernel', jit: 'JIT', unknown: 'outside all known code',
        process: 'process' };
    const isOnlyKind = file === `[${kind}]`;
    return [!isOnlyKind && baseName(file), kinds[kind], inlined && 'inlined'].filter(Boolean)
        .join(' · ');
}

/**
 * A cell that shows a share as a bar behind its text.
 * @param {string} text
 * @param {number} fraction
 */
export function meter(text, fraction) {
    const made = element('span', 'meter', text);
    made.style.setProperty('--fill', `${100 * fraction}%`);
    return made;
}
