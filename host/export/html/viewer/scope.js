/** @file The line that says what the views show: their total, each filter, and the colours. */
import { tintOf } from './colors.js';
import { button, byId, element, fill, refill, withAttributes } from './dom.js';
import { flameOf } from './flame.js';
import { boxName } from './flame_paint.js';
import { formatCount, formatDuration, formatSpan, shortName } from './format.js';
import { swatch } from './labels.js';

/** @import { Tint } from './colors.js' */
/** @import { Scene } from './scene.js' */
/** @import { State, Store } from './state.js' */

/** @type {[Tint, string][]} */
const LEGEND = [['user', 'user'], ['inlined', 'inlined'], ['kernel', 'kernel'],
    ['kernelInlined', 'inlined in the kernel'], ['jit', 'JIT'], ['unknown', 'nameless'],
    ['mark', 'cut or mended'], ['blocked', 'blocked'], ['runnable', 'runnable'],
    ['waiting', 'blocked or runnable'], ['preempted', 'preempted']];

/**
 * @param {Scene} scene
 * @returns {[keyof State, string | false | null][]}
 */
function listFilters(scene) {
    const { range, threads, focus, profile, state } = scene;
    const zoomed = scene.view === 'flame' && flameOf(scene).zoomed;
    const direction = state.inverted ? 'Callers' : 'Callees';
    return [
        ['time', range && formatSpan(range)],
        ['threads', threads && (threads.size > 1 ? formatCount(threads.size, 'thread')
            : `Thread ${profile.threads[[...threads][0]].name}`)],
        ['focus', zoomed && focus >= 0 &&
            `${direction} of ${shortName(profile.functions[focus].name)}`],
        ['zoom', zoomed && zoomed.depth > 0 && `Zoomed to ${shortName(boxName(scene, zoomed))}`],
    ];
}

/** @param {Scene} scene */
function renderLegend({ profile, measure, isDark, isHidden }) {
    /** @type {Set<string>} */
    const used = new Set(profile.functions.filter(func => !isHidden(func)).map(tintOf));
    for (const series of measure.series)
        used.add(series.state);
    fill(byId('legend'), ...LEGEND.filter(([tint]) => used.has(tint))
        .map(([tint, name]) => element('span', 'label', swatch(tint, isDark), name)),
    measure.isMixed && element('span', 'label', element('i', 'swatch strip'), 'share off the CPU'));
}

/**
 * @param {Store} store
 * @param {Scene} scene
 */
export function renderScope(store, scene) {
    const { total, samples } = scene.weights;
    byId('total').textContent = scene.describe(total, samples);
    const { resolution } = scene.profile.samples;
    byId('resolution').hidden = !resolution;
    byId('resolution').textContent =
        `Long recording: times are rounded to ${formatDuration(resolution)}`;
    refill(byId('filters'), ...listFilters(scene).map(([key, text]) => text && withAttributes(
        button('chip', () => store.set({ [key]: '' }), element('span', 'clipped', text)),
        { title: 'Remove' })));
    const isBare = scene.view === 'flame' ? !flameOf(scene).zoomed.weight : !total;
    byId('nothing').hidden = !isBare || scene.view === 'trust';
    scene.memo.get('legend', [scene.profile, scene.measure, scene.isDark],
        () => renderLegend(scene));
}
