/** @file The call tree, as columns in preorder: a node's subtree is the run of nodes after it. */

/** @import { Line, Profile } from './profile.js' */

/**
 * @typedef {object} Tree Node 0 is the root, whose line and function are -1.
 * @property {Int32Array} parents
 * @property {Int32Array} ends The first node after each one's subtree.
 * @property {Int32Array} lines
 * @property {Int32Array} funcs
 */

/**
 * @param {Int32Array} parents
 * @param {Int32Array} lines
 * @param {Line[]} lineTable
 * @returns {Tree}
 */
export function makeTree(parents, lines, lineTable) {
    const lineFuncs = Int32Array.from(lineTable, line => line.func);
    const ends = new Int32Array(parents.length), funcs = new Int32Array(parents.length);
    for (let node = parents.length - 1; node > 0; node--) {
        ends[node] ||= node + 1;
        ends[parents[node]] ||= ends[node];
        funcs[node] = lineFuncs[lines[node]];
    }
    ends[0] = parents.length;
    funcs[0] = -1;
    return { parents, ends, lines, funcs };
}

/**
 * The same profile, with each inlined function's samples given to the function that holds it.
 * @param {Profile} profile
 * @returns {Profile}
 */
export function withoutInlined(profile) {
    const { tree, samples } = profile;
    const inlined = Uint8Array.from(profile.functions, func => Number(func.inlined));
    const places = new Int32Array(tree.parents.length);
    const parents = new Int32Array(places.length), lines = new Int32Array(places.length).fill(-1);
    let count = 1;
    for (let node = 1; node < places.length; node++) {
        places[node] = places[tree.parents[node]];
        if (!inlined[tree.funcs[node]]) {
            parents[count] = places[node];
            lines[count] = tree.lines[node];
            places[node] = count++;
        }
    }
    return {
        ...profile,
        tree: makeTree(parents.subarray(0, count), lines.subarray(0, count), profile.lines),
        samples: { ...samples, nodes: samples.nodes.map(node => places[node]) },
    };
}

/**
 * The nodes of the chosen functions that have no such node above them.
 * @param {Tree} tree
 * @param {Uint8Array} chosen By function.
 */
export function outermostNodes({ funcs, ends }, chosen) {
    const found = [];
    for (let node = 1; node < funcs.length;) {
        if (chosen[funcs[node]]) {
            found.push(node);
            node = ends[node];
        } else {
            node++;
        }
    }
    return found;
}

/**
 * For each node, whether its stack holds one of the chosen functions.
 * @param {Tree} tree
 * @param {Uint8Array} chosen
 */
export function nodesUnder(tree, chosen) {
    const under = new Uint8Array(tree.funcs.length);
    for (const node of outermostNodes(tree, chosen))
        under.fill(1, node, tree.ends[node]);
    return under;
}

/**
 * A choice of one function.
 * @param {Profile} profile
 * @param {number} func
 */
export function onlyFunction(profile, func) {
    const chosen = new Uint8Array(profile.functions.length);
    chosen[func] = 1;
    return chosen;
}
