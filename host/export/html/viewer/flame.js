/** @file The flame graph: scrolling, the pointer and the keys. Its root is at the top. */
import { Graph, pathTo } from './boxes.js';
import { byId, dispatchKey, element, hideTip, prepareCanvas, showTip } from './dom.js';
import { FLAME_ROW, FlamePainter, boxName } from './flame_paint.js';
import { formatShare, shortName } from './format.js';
import { functionOrigin, signature } from './labels.js';
import { parseIndexes } from './state.js';

/** @import { Box, Placed, Row } from './boxes.js' */
/** @import { Scene } from './scene.js' */
/** @import { Store } from './state.js' */

/** @param {Scene} scene */
export function flameOf(scene) {
    const { profile, weights, state, focus } = scene;
    const graph = scene.memo.get('graph', [weights, state.inverted, focus],
        () => new Graph(profile, weights, Boolean(state.inverted), focus));
    return { graph, zoomed: graph.follow(parseIndexes(state.zoom, profile.functions.length)) };
}

export class FlameView {
    /**
     * @param {Store} store
     * @param {Scene} scene
     */
    constructor(store, scene) {
        this.store = store;
        this.scene = scene;
        this.scroller = byId('flame');
        this.canvas = /** @type {HTMLCanvasElement} */ (byId('flame-canvas'));
        this.hoverFrame = byId('flame-hover');
        /** @type {Row[]} */
        this.rows = [];
        /** @type {number[]} The path to the box that the keys move from. */
        this.cursorPath = [];
        this.shownPlace = '';
        this.lastClickZoomed = false;

        this.scroller.addEventListener('scroll', () => this.paint());
        this.scroller.addEventListener('keydown', event => this.onKey(event));
        this.scroller.addEventListener('focus', () => this.paint());
        this.canvas.addEventListener('pointermove', event => this.onHover(event));
        this.canvas.addEventListener('pointerleave', () => this.endHover());
        this.canvas.addEventListener('click', event => this.onClick(event));
    }

    /** @param {Scene} scene */
    update(scene) {
        this.scene = scene;
        const { graph, zoomed } = flameOf(scene), { state } = scene;
        const width = byId('flame-content').clientWidth;
        this.rows = scene.memo.get('layout', [zoomed, width],
            () => zoomed.weight ? graph.layOut(zoomed, width) : []);
        // A deep zoom is scrolled to, so there must be room below it.
        const sight = this.scroller.clientHeight;
        const top = zoomed.depth * FLAME_ROW > sight / 3 ? (zoomed.depth - 3) * FLAME_ROW : 0;
        byId('flame-content').style.height =
            `${Math.max(this.rows.length * FLAME_ROW, top + sight)}px`;
        const place = [state.zoom, state.focus, state.inverted].join();
        if (place !== this.shownPlace)
            this.scroller.scrollTop = top;
        this.shownPlace = place;
        this.paint();
    }

    paint() {
        const { graph, zoomed } = flameOf(this.scene), { scrollTop, clientHeight } = this.scroller;
        const context = prepareCanvas(this.canvas, byId('flame-content').clientWidth, clientHeight);
        const painter = new FlamePainter(context, this.scene, graph, zoomed);
        const end = Math.min(this.rows.length, (scrollTop + clientHeight) / FLAME_ROW);
        for (let depth = Math.max(0, Math.floor(scrollTop / FLAME_ROW)); depth < end; depth++)
            painter.paintRow(this.rows[depth], depth * FLAME_ROW - scrollTop);
        const cursor = this.cursor();
        if (cursor && cursor.box.func === this.scene.selected &&
            (cursor.box.func >= 0 || this.scroller.matches(':focus-visible')))
            painter.outline(cursor, cursor.box.depth * FLAME_ROW - scrollTop, painter.pageInk, 2);
        this.endHover();
    }

    /** The cursor's box, or the nearest one above it that is drawn. */
    cursor() {
        /** @type {Box | null} */
        let box = flameOf(this.scene).graph.follow(this.cursorPath);
        for (; box; box = box.parent) {
            const placed = this.rows[box.depth]?.boxes.find(candidate => candidate.box === box);
            if (placed)
                return placed;
        }
        return undefined;
    }

    /** @param {MouseEvent} event */
    boxAt(event) {
        const { left, top } = this.canvas.getBoundingClientRect(), x = event.clientX - left;
        const depth = Math.floor((event.clientY - top + this.scroller.scrollTop) / FLAME_ROW);
        return this.rows[depth]?.boxes.find(placed => x >= placed.x && x < placed.x + placed.width);
    }

    /** @param {Box} box */
    factsOf(box) {
        const { scene } = this, { graph } = flameOf(scene), { sums, counts, waits } = scene.weights;
        const facts = [
            `${scene.share(box.weight)} · ${scene.describe(box.weight, graph.sumOf(box, counts))}`];
        const own = graph.inverted ? 0 : graph.sumOf(box, sums, false);
        if (own)
            facts.push(`${scene.share(own)} · ${scene.amountWithUnit(own)} in itself`);
        if (box.parent?.parent)
            facts.push(`${formatShare(box.weight, box.parent.weight)} of the box above`);
        if (waits)
            facts.push(`${formatShare(graph.sumOf(box, waits), box.weight)} of it off the CPU`);
        return facts;
    }

    /** @param {PointerEvent} event */
    onHover(event) {
        const placed = this.boxAt(event);
        if (!placed || event.pointerType === 'touch') {
            this.endHover();
            return;
        }
        const { box, x, width } = placed, func = this.scene.profile.functions[box.func];
        const name = boxName(this.scene, box);
        this.hoverFrame.hidden = false;
        this.hoverFrame.style.cssText =
            `left: ${x}px; top: ${box.depth * FLAME_ROW}px; width: ${Math.max(width - 1, 2)}px`;
        this.canvas.style.cursor = 'pointer';
        showTip(event, element('b', '', shortName(name)), signature(name),
            func && element('div', 'muted', functionOrigin(func)),
            ...this.factsOf(box).map(fact => element('div', '', fact)));
    }

    endHover() {
        if (!this.hoverFrame.hidden)
            hideTip();
        this.hoverFrame.hidden = true;
        this.canvas.style.cursor = '';
    }

    /**
     * One click selects and another zooms, which also serves a finger.
     * @param {MouseEvent} event
     */
    onClick(event) {
        const box = this.boxAt(event)?.box, { zoomed } = flameOf(this.scene);
        // After the first click of a double one has zoomed, another box lies under the pointer.
        if (event.detail > 1 && this.lastClickZoomed)
            return;
        const isAgain = box === this.cursor()?.box &&
            (event.detail > 1 || box?.func === this.scene.selected);
        this.lastClickZoomed = box !== undefined && (isAgain || box.depth < zoomed.depth);
        if (!box)
            this.store.set({ function: '' }, 'amend');
        else if (this.lastClickZoomed)
            this.zoomTo(box);
        else
            this.select(box);
    }

    /** @param {Box} box */
    select(box) {
        this.cursorPath = pathTo(box);
        this.store.set({ function: box.func < 0 ? '' : String(box.func) }, 'amend');
        byId('announcer').textContent = `${boxName(this.scene, box)}, ${this.factsOf(box)[0]}`;
    }

    /** @param {Box} box */
    zoomTo(box) {
        this.store.set({ zoom: pathTo(box).join() });
        this.select(box);
    }

    /** @param {Placed | undefined} placed */
    moveTo(placed) {
        if (!placed)
            return;
        const top = placed.box.depth * FLAME_ROW, { scroller } = this;
        scroller.scrollTop = Math.min(top,
            Math.max(scroller.scrollTop, top + 2 * FLAME_ROW - scroller.clientHeight));
        this.select(placed.box);
    }

    /** @param {KeyboardEvent} event */
    onKey(event) {
        const cursor = this.cursor();
        if (!cursor)
            return;
        const { box } = cursor, { boxes } = this.rows[box.depth], place = boxes.indexOf(cursor);
        const { zoomed } = flameOf(this.scene);
        dispatchKey(event, {
            ArrowLeft: () => this.moveTo(boxes[place - 1]),
            ArrowRight: () => this.moveTo(boxes[place + 1]),
            ArrowUp: () => this.moveTo(
                this.rows[box.depth - 1]?.boxes.find(placed => placed.box === box.parent)),
            ArrowDown: () => this.moveTo(
                this.rows[box.depth + 1].boxes.find(placed => placed.box.parent === box)),
            Home: () => this.moveTo(this.rows[0].boxes[0]),
            Enter: () => this.zoomTo(box),
            Backspace: () => this.zoomTo(zoomed.parent ?? zoomed),
        });
    }
}
