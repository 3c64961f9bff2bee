/** @file Everything that the user has chosen. It lives in the URL's fragment, so it is all text. */

const DEFAULT_STATE = {
    view: '', event: '', time: '', span: '', threads: '', search: '', inverted: '', inlined: '',
    kernel: '', focus: '', zoom: '', function: '', sort: '', rows: '', theme: '',
};

/**
 * @typedef {typeof DEFAULT_STATE} State
 * @typedef {'step' | 'amend' | 'preview'} Change
 *     A step is one that Back undoes. A preview, such as a drag, does not reach the URL.
 */

export class Store {
    /** @param {() => void} onChange */
    constructor(onChange) {
        this.onChange = onChange;
        this.state = Store.fromUrl();
        addEventListener('hashchange', () => {
            this.state = Store.fromUrl();
            onChange();
        });
    }

    static fromUrl() {
        const given = new URLSearchParams(location.hash.slice(1)), state = { ...DEFAULT_STATE };
        for (const key of /** @type {(keyof State)[]} */ (Object.keys(state)))
            state[key] = given.get(key) ?? '';
        return state;
    }

    /**
     * @param {Partial<State>} changes
     * @param {Change} change
     */
    set(changes, change = 'step') {
        this.state = { ...this.state, ...changes };
        if (change !== 'preview')
            this.writeUrl(change === 'step');
        this.onChange();
    }

    /** @param {boolean} isStep */
    writeUrl(isStep) {
        const chosen = Object.entries(this.state).filter(([, value]) => value);
        const fragment = String(new URLSearchParams(chosen)).replaceAll('%2C', ',');
        if (fragment === location.hash.slice(1))
            return;
        try {
            history[isStep ? 'pushState' : 'replaceState'](null, '', `#${fragment}`);
        } catch {
            // Sandboxed frames have no history, and Safari limits its rate. The page works without.
        }
    }
}

export const DARK_SCHEME = '(prefers-color-scheme: dark)';

/** @param {State} state */
export function wantsDark({ theme }) {
    return theme ? theme === 'dark' : matchMedia(DARK_SCHEME).matches;
}

/**
 * @param {string} text "FROM,TO" in seconds, as `--time` takes it.
 * @param {number} duration
 * @returns {import('./weights.js').Span | null} Null for all of the recording.
 */
export function parseSpan(text, duration) {
    const [start, end] = text.split(',').map(seconds => Math.round(Number(seconds) * 1e9));
    const from = Math.max(start, 0), to = Math.min(end, duration);
    return from < to ? { from, to } : null;
}

/** @param {import('./weights.js').Span} span */
export function spanText({ from, to }) {
    return `${Math.floor(from / 1e3) / 1e6},${Math.ceil(to / 1e3) / 1e6}`;
}

/**
 * @param {string} text Numbers between commas.
 * @param {number} limit Numbers from here on are dropped.
 */
export function parseIndexes(text, limit) {
    return text.split(',').filter(word => /^\d+$/.test(word)).map(Number)
        .filter(index => index < limit);
}
