/** @file The side panel: the selected function, or else the hottest ones. */
import { button, byId, element, refill, withAttributes } from './dom.js';
import { formatCount, formatShare, shortName } from './format.js';
import { functionLabel, functionOrigin, meter, signature, sourceLabel } from './labels.js';
import { heaviestFirst, tallyNeighbours, tallyWakers, weightUnder } from './tally.js';

/** @import { Scene } from './scene.js' */
/** @import { Store } from './state.js' */

const SHORT_LIST = 8, HOTTEST_LIST = 15, LONG_LIST = 500;

export class DetailsView {
    /**
     * @param {Store} store
     * @param {Scene} scene
     */
    constructor(store, scene) {
        this.store = store;
        this.scene = scene;
        this.panel = byId('details');
        /** @type {Set<string>} The titles of the lists that are shown at length. */
        this.opened = new Set();
    }

    /** @param {Scene} scene */
    update(scene) {
        if (scene.selected !== this.scene.selected) {
            this.opened.clear();
            this.panel.scrollTop = 0;
        }
        this.scene = scene;
        this.panel.classList.toggle('idle', scene.selected < 0);
        scene.memo.get('details', [scene.weights, scene.selected, scene.matches, scene.isDark],
            () => this.render());
    }

    render() {
        refill(this.panel, ...this.scene.selected < 0 ? this.overview() : this.functionFacts());
    }

    overview() {
        const { scene } = this, { matches, weights } = scene;
        const list = this.functionList(matches ? 'Matches, by total' : 'Hottest functions, by self',
            matches ? scene.matchingTotals : scene.selfWeights, weights.total, HOTTEST_LIST);
        return [list, element('p', 'muted hint',
            'Select a function for its callers, callees and lines. Click a box twice to zoom.')];
    }

    functionFacts() {
        const { scene } = this, { profile, selected, weights } = scene;
        const func = profile.functions[selected], calls = scene.selectedNodes;
        const total = weightUnder(profile.tree, weights.sums, calls);
        const samples = weightUnder(profile.tree, weights.counts, calls);
        const { callers, callees, lines } = tallyNeighbours(profile, weights.sums, calls);
        const lineWeights = lines.total.map((sum, line) => profile.lines[line].source ? sum : 0);
        const close = button('icon', () => this.store.set({ function: '' }, 'amend'), '×');
        return [
            element('div', 'heading', element('h2', '', shortName(func.name)),
                withAttributes(close, { 'aria-label': 'Deselect', title: 'Deselect (Esc)' })),
            signature(func.name),
            withAttributes(element('p', 'muted', functionOrigin(func)), { title: func.file }),
            element('div', 'figures', this.figure('Total', total),
                this.figure('Self', scene.selfWeights[selected])),
            element('p', 'muted', samples
                ? `In ${formatCount(samples, 'sample')}. Shares below are of its total.`
                : 'It is in none of the chosen samples.'),
            element('div', 'actions', this.graphButton('Callers graph', '1'),
                this.graphButton('Callees graph', '')),
            this.functionList('Callers', callers.total, total),
            this.functionList('Callees', callees.total, total),
            this.list('Lines', lineWeights, total, line => sourceLabel(profile.lines[line])),
            this.list('Woken by', tallyWakers(profile, scene, calls), total, waker => {
                const { name, tid } = profile.threads[waker];
                return element('span', 'clipped', tid ? `${name} ${tid}` : 'an interrupt');
            }),
        ];
    }

    /**
     * @param {string} title
     * @param {number} weight
     */
    figure(title, weight) {
        return element('div', '', element('span', 'muted', title),
            element('b', '', this.scene.share(weight)),
            element('span', 'muted', this.scene.amountWithUnit(weight)));
    }

    /**
     * @param {string} title
     * @param {string} inverted
     */
    graphButton(title, inverted) {
        const focus = String(this.scene.selected);
        return button('plain', () => this.store.set({ view: '', focus, inverted, zoom: '' }),
            title);
    }

    /**
     * @param {string} title
     * @param {Float64Array} weights
     * @param {number} whole
     */
    functionList(title, weights, whole, length = SHORT_LIST) {
        const { profile, isDark } = this.scene;
        return this.list(title, weights, whole,
            func => functionLabel(profile.functions[func], isDark),
            func => this.store.set({ function: String(func) }), length);
    }

    /**
     * @param {string} title
     * @param {Float64Array} weights By key.
     * @param {number} whole
     * @param {(key: number) => HTMLElement} label
     * @param {(key: number) => void} [action]
     */
    list(title, weights, whole, label, action, length = SHORT_LIST) {
        const keys = heaviestFirst(weights), isOpened = this.opened.has(title);
        const shown = keys.slice(0, isOpened || keys.length === length + 1 ? LONG_LIST : length);
        const entries = shown.map(key => {
            const parts =
                [meter(formatShare(weights[key], whole), weights[key] / whole), label(key)];
            return action ? button('entry', () => action(key), ...parts)
                : element('div', 'entry', ...parts);
        });
        const rest = `${formatCount(keys.length - shown.length)} more`;
        const more = isOpened ? element('p', 'muted', `and ${rest}`) : button('more', () => {
            this.opened.add(title);
            this.render();
        }, rest);
        return keys.length > 0 && withAttributes(element('section', '', element('h3', '', title),
            ...entries, keys.length > shown.length && more), { 'aria-label': title });
    }
}
