/** @file The tabs, the search, the switches and the keys that work everywhere. */
import { button, byId, dispatchKey, element, hideTip, refill, withAttributes } from './dom.js';
import { formatCount } from './format.js';
import { wantsDark } from './state.js';
import { heaviestFirst, weightUnder } from './tally.js';
import { toggleTimelineZoom } from './timeline.js';

/** @import { Scene } from './scene.js' */
/** @import { Store } from './state.js' */

const TABS = [['flame', 'Flame graph'], ['functions', 'Functions'], ['lines', 'Lines'],
    ['trust', 'Trust']];
const CLEARING_ORDER =
    /** @type {const} */ (['zoom', 'function', 'search', 'focus', 'time', 'span', 'threads']);

export class Controls {
    /**
     * @param {Store} store
     * @param {Scene} scene
     */
    constructor(store, scene) {
        this.store = store;
        this.scene = scene;
        this.search = /** @type {HTMLInputElement} */ (byId('search'));
        this.search.addEventListener('input',
            () => store.set({ search: this.search.value, function: '' }, 'amend'));
        this.search.addEventListener('keydown', event => dispatchKey(event, {
            Enter: () => this.nextMatch(event.shiftKey ? -1 : 1),
            Escape: () => {
                store.set({ search: '' }, 'amend');
                this.focusView();
            },
        }));
        byId('inverted').addEventListener('click', () => this.toggleInverted());
        byId('inlined').addEventListener('click', () => this.toggleFrames('inlined'));
        byId('kernel').addEventListener('click', () => this.toggleFrames('kernel'));
        byId('inlined').hidden = !scene.profile.functions.some(func => func.inlined);
        byId('kernel').hidden = !scene.profile.functions.some(func => func.kind === 'kernel');
        byId('verdict').addEventListener('click', () => this.showView('trust'));
        byId('theme').addEventListener('click',
            () => store.set({ theme: wantsDark(store.state) ? 'light' : 'dark' }, 'amend'));
        addEventListener('keydown', event => this.onKey(event));
    }

    /** @param {Scene} scene */
    update(scene) {
        this.scene = scene;
        const { state } = scene;
        refill(byId('tabs'), ...TABS.map(([view, title]) => withAttributes(
            button('', () => this.showView(view), title),
            { role: 'tab', 'aria-selected': view === scene.view })));
        byId('measures').hidden = scene.measures.length < 2;
        refill(byId('measures'), ...scene.measures.map(measure => withAttributes(
            button('', () => this.store.set({ event: measure.key }),
                element('span', 'clipped', measure.label)),
            { 'aria-pressed': measure === scene.measure })));
        byId('inverted').setAttribute('aria-pressed', String(Boolean(state.inverted)));
        byId('inlined').setAttribute('aria-pressed', String(state.inlined !== '0'));
        byId('kernel').setAttribute('aria-pressed', String(state.kernel !== '0'));
        if (this.search.value !== state.search)
            this.search.value = state.search;
        byId('found').textContent = scene.memo.get('found', [scene.weights, scene.matches],
            () => this.describeMatches());
    }

    describeMatches() {
        const { scene } = this, nodes = scene.matchingNodes;
        if (!nodes)
            return '';
        const count = scene.matchingTotals.filter(Boolean).length;
        const weight = weightUnder(scene.profile.tree, scene.weights.sums, nodes);
        return count ? `${scene.share(weight)} in ${formatCount(count)}` : 'no function';
    }

    /** @param {number} direction */
    nextMatch(direction) {
        const found = heaviestFirst(this.scene.matchingTotals);
        const place = found.indexOf(this.scene.selected);
        const next =
            found.at(place < 0 ? Math.min(direction, 0) : (place + direction) % found.length);
        if (next !== undefined)
            this.store.set({ function: String(next) }, 'amend');
    }

    /** @param {string} view */
    showView(view) {
        this.store.set({ view: view === 'flame' ? '' : view });
    }

    /** After the next frame, as the view may be hidden until then. */
    focusView() {
        requestAnimationFrame(() => {
            const { view } = this.scene;
            byId(view === 'flame' || view === 'trust' ? view : 'table-body').focus();
        });
    }

    toggleInverted() {
        this.store.set({ view: '', inverted: this.store.state.inverted ? '' : '1', zoom: '' });
    }

    /** @param {'inlined' | 'kernel'} key */
    toggleFrames(key) {
        this.store.set({ [key]: this.store.state[key] ? '' : '0', zoom: '' });
    }

    nextMeasure() {
        const { measures, measure } = this.scene;
        this.store.set({ event: measures[(measures.indexOf(measure) + 1) % measures.length].key });
    }

    /** Undoes one thing at a time, the most local first. */
    clearOne() {
        const { state } = this.store;
        const key = CLEARING_ORDER.find(candidate => state[candidate]);
        if (key)
            this.store.set({ [key]: '' });
    }

    /** @param {KeyboardEvent} event */
    onKey(event) {
        hideTip();
        if (event.target === this.search || document.querySelector('dialog[open]'))
            return;
        /** @param {string} inverted */
        const graph = inverted => this.store.state.function &&
            this.store.set({ view: '', focus: this.store.state.function, inverted, zoom: '' });
        dispatchKey(event, {
            ...Object.fromEntries(TABS.map(([view], index) => [index + 1, () => {
                this.showView(view);
                this.focusView();
            }])),
            '/': () => {
                this.search.focus();
                this.search.select();
            },
            't': () => byId('tracks').focus(),
            'z': () => toggleTimelineZoom(this.store),
            'i': () => this.toggleInverted(),
            'n': () => this.toggleFrames('inlined'),
            'k': () => this.toggleFrames('kernel'),
            'e': () => this.nextMeasure(),
            'c': () => graph('1'),
            'f': () => graph(''),
            'd': () => byId('theme').click(),
            '?': () => byId('help-button').click(),
            'Escape': () => this.clearOne(),
        });
    }
}
