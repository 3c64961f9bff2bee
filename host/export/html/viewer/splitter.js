/** @file The timeline's lower edge, which sets how many tracks are in sight. */
import { byId, dispatchKey } from './dom.js';

/** @import { Change, Store } from './state.js' */

/**
 * @param {Store} store
 * @param {number} rowHeight
 */
export function watchSplitter(store, rowHeight) {
    const splitter = byId('splitter'), tracks = byId('tracks');
    /** @type {(height: number, change: Change) => void} */
    const resize = (height, change) =>
        store.set({ rows: String(Math.max(0, Math.round(height / rowHeight))) }, change);
    /** @type {(change: Change) => (event: PointerEvent) => void} */
    const follow = change => event => {
        event.stopPropagation();
        if (splitter.hasPointerCapture(event.pointerId))
            resize(event.clientY - tracks.getBoundingClientRect().top, change);
    };
    splitter.addEventListener('pointerdown', event => {
        event.stopPropagation();
        splitter.setPointerCapture(event.pointerId);
    });
    splitter.addEventListener('pointermove', follow('preview'));
    splitter.addEventListener('pointerup', follow('amend'));
    splitter.addEventListener('keydown', event => dispatchKey(event, {
        ArrowUp: () => resize(tracks.clientHeight - rowHeight, 'amend'),
        ArrowDown: () => resize(tracks.clientHeight + rowHeight, 'amend'),
    }));
}

/**
 * @param {string} rows As the URL has it.
 * @param {number} rowHeight
 */
export function applySplit(rows, rowHeight) {
    const height = /^\d+$/.test(rows) ? `${Number(rows) * rowHeight}px` : '';
    byId('tracks').style.setProperty('--tracks', height);
}
