/** @file What the views draw: a state applied to the profile, each part worked out once. */
import { formatCount, formatDuration, formatLarge, formatShare } from './format.js';
import { listMeasures } from './measures.js';
import { parseIndexes, parseSpan, wantsDark } from './state.js';
import { tallyBy, tallySelf } from './tally.js';
import { outermostCalls, outermostNodes, withoutFrames } from './tree.js';
import { weigh } from './weights.js';

/** @import { Func, Profile } from './profile.js' */
/** @import { State } from './state.js' */

const VIEWS = /** @type {const} */ (['flame', 'functions', 'lines', 'trust']);

/** Keeps one value, for as long as what it was made from stays the same. */
export class Memo {
    constructor() {
        /** @type {Map<string, {inputs: unknown[], value: unknown}>} */
        this.entries = new Map();
    }

    /**
     * @template T
     * @param {string} name
     * @param {unknown[]} inputs
     * @param {() => T} make
     * @returns {T}
     */
    get(name, inputs, make) {
        let entry = this.entries.get(name);
        if (!entry?.inputs.every((input, i) => input === inputs[i]))
            this.entries.set(name, entry = { inputs, value: make() });
        return /** @type {T} */ (entry.value);
    }
}

/**
 * Text is sought as it stands, since C++ names are full of signs. /Slashes/ make it a pattern.
 * @param {string} search
 * @returns {(text: string) => boolean}
 */
function searchTest(search) {
    try {
        if (/^\/.+\/$/.test(search)) {
            const pattern = new RegExp(search.slice(1, -1), 'i');
            return text => pattern.test(text);
        }
    } catch {
        // Not a pattern after all.
    }
    const lowered = search.toLowerCase();
    return text => text.toLowerCase().includes(lowered);
}

export class Scene {
    /**
     * @param {Profile} whole It must have samples.
     * @param {State} state
     * @param {Memo} memo Shared by the scenes of one page.
     */
    constructor(whole, state, memo) {
        this.state = state;
        this.memo = memo;
        /** @param {Func} func */
        this.isHidden = func => (func.inlined && state.inlined === '0') ||
            (func.kind === 'kernel' && state.kernel === '0');
        this.profile = memo.get('profile', [state.inlined, state.kernel],
            () => state.inlined || state.kernel ? withoutFrames(whole, this.isHidden) : whole);
        this.measures = memo.get('measures', [], () => listMeasures(whole));
        this.measure = this.measures.find(({ key }) => key === state.event) ?? this.measures[0];
        this.view = VIEWS.find(view => view === state.view) ?? 'flame';
        this.range = parseSpan(state.time, whole.duration);
        this.span = parseSpan(state.span, whole.duration) ?? { from: 0, to: whole.duration };
        const threads = parseIndexes(state.threads, whole.threads.length);
        this.threads = threads.length ? new Set(threads) : null;
        this.selected = parseIndexes(state.function, whole.functions.length)[0] ?? -1;
        this.focus = parseIndexes(state.focus, whole.functions.length)[0] ?? -1;
        this.isDark = wantsDark(state);
    }

    get weights() {
        const inputs = [this.profile, this.measure, this.state.time, this.state.threads];
        return this.memo.get('weights', inputs, () => weigh(this.profile, this));
    }

    get functionTally() {
        const { tree, functions } = this.profile;
        return this.memo.get('functions', [this.weights],
            () => tallyBy(tree, this.weights.sums, tree.funcs, functions.length));
    }

    /** By function. This takes a tenth of the time of `functionTally`. */
    get selfWeights() {
        return this.memo.get('self', [this.weights],
            () => tallySelf(this.profile, this.weights.sums));
    }

    get lineTally() {
        const { tree, lines } = this.profile;
        return this.memo.get('lines', [this.weights],
            () => tallyBy(tree, this.weights.sums, tree.lines, lines.length));
    }

    /** By function: whether the search finds its name. Null without a search. */
    get matches() {
        return this.memo.get('matches', [this.state.search], () => {
            if (!this.state.search)
                return null;
            const test = this.searchTest;
            return Uint8Array.from(this.profile.functions, func => Number(test(func.name)));
        });
    }

    get searchTest() {
        return searchTest(this.state.search);
    }

    /** By function: its total if it matches, or else 0. */
    get matchingTotals() {
        const { matches } = this;
        return this.functionTally.total.map((total, func) => matches?.[func] ? total : 0);
    }

    /** The outermost nodes of the functions that match. */
    get matchingNodes() {
        const { profile, matches } = this;
        return this.memo.get('matching nodes', [profile, matches],
            () => matches && outermostNodes(profile.tree, matches));
    }

    /** The outermost nodes of the selected function. */
    get selectedNodes() {
        const { profile, selected } = this;
        return this.memo.get('selected nodes', [profile, selected],
            () => selected < 0 ? [] : outermostCalls(profile.tree, selected));
    }

    /** The nodes whose samples stand out in the timeline. */
    get highlighted() {
        return this.selected < 0 ? this.matchingNodes : this.selectedNodes;
    }

    /** @param {number} weight */
    amount(weight) {
        return this.measure.isTime ? formatDuration(weight) : formatLarge(weight);
    }

    /** @param {number} weight */
    amountWithUnit(weight) {
        return this.amount(weight) + (this.measure.isTime ? '' : ` ${this.measure.unit}`);
    }

    /** @param {number} weight */
    share(weight) {
        return formatShare(weight, this.weights.total);
    }

    /**
     * @param {number} weight
     * @param {number} samples
     */
    describe(weight, samples) {
        return `${this.amountWithUnit(weight)} · ${formatCount(samples, 'sample')}`;
    }
}
