/** @file Self and total weights of functions and lines, and a function's callers and callees. */
import { nodesUnder, onlyFunction, outermostNodes } from './tree.js';
import { visitSamples } from './weights.js';

/** @import { Profile } from './profile.js' */
/** @import { Tree } from './tree.js' */
/** @import { SampleFilter, Sums } from './weights.js' */

/** Weights by key. A sample counts once in a total, however often the key recurs in its stack. */
export class Tally {
    /** @param {number} size */
    constructor(size) {
        this.self = new Float64Array(size);
        this.total = new Float64Array(size);
        this.countedUpTo = new Int32Array(size);
    }

    /**
     * Nodes must come in order.
     * @param {number} key
     * @param {number} node
     * @param {number} end
     * @param {Sums} sums
     */
    add(key, node, end, sums) {
        this.self[key] += sums[node + 1] - sums[node];
        if (node >= this.countedUpTo[key]) {
            this.total[key] += sums[end] - sums[node];
            this.countedUpTo[key] = end;
        }
    }
}

/**
 * The keys that have weight, the heaviest first.
 * @param {Float64Array} weights
 */
export function heaviestFirst(weights) {
    const keys = [];
    for (let key = 0; key < weights.length; key++) {
        if (weights[key] > 0)
            keys.push(key);
    }
    return keys.sort((a, b) => weights[b] - weights[a]);
}

/**
 * @param {Tree} tree
 * @param {Sums} sums
 * @param {Int32Array} keys Of each node.
 * @param {number} size
 */
export function tallyBy({ ends }, sums, keys, size) {
    const tally = new Tally(size);
    for (let node = 1; node < ends.length; node++) {
        if (sums[ends[node]] === sums[node])
            node = ends[node] - 1;
        else
            tally.add(keys[node], node, ends[node], sums);
    }
    return tally;
}

/**
 * @param {Profile} profile
 * @param {Sums} sums
 * @param {number} func
 */
export function tallyNeighbours({ tree, functions, lines }, sums, func) {
    const { funcs, parents, ends } = tree;
    const callers = new Tally(functions.length), callees = new Tally(functions.length);
    const ownLines = new Tally(lines.length);
    for (let node = 1; node < funcs.length; node++) {
        const parent = parents[node];
        if (funcs[node] === func) {
            ownLines.add(tree.lines[node], node, ends[node], sums);
            if (parent)
                callers.add(funcs[parent], node, ends[node], sums);
        }
        if (funcs[parent] === func)
            callees.add(funcs[node], node, ends[node], sums);
    }
    return { callers, callees, lines: ownLines };
}

/**
 * The weight of the stacks that hold any of the chosen functions.
 * @param {Tree} tree
 * @param {Sums} sums
 * @param {Uint8Array} chosen
 */
export function weightUnder(tree, sums, chosen) {
    return outermostNodes(tree, chosen)
        .reduce((weight, node) => weight + sums[tree.ends[node]] - sums[node], 0);
}

/**
 * By thread: how long the waits under a function were that this thread ended.
 * @param {Profile} profile
 * @param {SampleFilter} filter
 * @param {number} func
 */
export function tallyWakers(profile, filter, func) {
    const { nodes, wakers } = profile.samples, weights = new Float64Array(profile.threads.length);
    if (!filter.measure.series.some(series => series.state === 'blocked'))
        return weights;
    const under = nodesUnder(profile.tree, onlyFunction(profile, func));
    visitSamples(profile.samples, filter, (sample, weight) => {
        if (wakers[sample] && under[nodes[sample]])
            weights[wakers[sample] - 1] += weight;
    });
    return weights;
}
