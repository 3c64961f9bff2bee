"""The stacks that the programs in tests/programs/shapes were written to have.

A stack is written root first, as frame names between spaces. A name may end in a count, as
`{40}` or `{1,3}`. `<class>` stands for frames of the system's libraries, whose number and names
depend on the machine. `|a|a;b` is a choice between no frame, one and two.
"""

import collections
import re
from typing import NamedTuple

from support.board import MODELS
from support.farstack import Recording, Stack, count
from support.programs import is_arm64
from support.variants import Variant

REQUIRED_SHARE = 0.99
# A quarter of a second gives 250 samples. A busy workstation makes the board skip some of them.
FEWEST_SAMPLES = 50


def libc(names: str) -> str:
    """One frame of the C library: nameless, or, with its debug file at hand, one of `names`."""
    return rf"(?:libc\.so\.6\+0x[0-9a-f]+|(?:__GI)?_*(?:{names})[\w.]*(?:_\[i\])?);"


VDSO = r"\[?(?:linux-)?vdso[^;]*;"
CLASSES = {
    "<start>": f"_start;(?:{libc('libc_start')}){{1,3}}",
    # Frame records stop where the C library keeps none.
    "<start-records>": f"(?:_start;)?(?:{libc('libc_start')}){{0,3}}",
    "<clone>": f"(?:{libc('clone|thread_start|start_thread')}){{2,3}}",
    # Debian's armhf libc has neither symbols nor unwind entries to say where these two begin.
    "<clone32>": rf"(?:{libc('clone|thread_start|start_thread')}|\[unknown\];){{2,3}}",
    "<clone-records>": f"(?:{libc('clone|thread_start|start_thread')}){{0,3}}",
    "<makecontext>": libc("start_?context"),
    "<sort>": f"(?:{libc('qsort|msort')})+",
    "<trampoline>": f"(?:{libc('restore_rt|kernel_rt_sigreturn|default_(?:rt_)?sa_restorer')}"
                    rf"|{VDSO}|\[sig[^;]*;)?",
    "<clock>": f"(?:clock_gettime@plt;|(?:{libc('clock_gettime')})*"
               f"(?:{VDSO}|{libc('(?:kernel|vdso)_clock_gettime')})*)",
    "<goexit>": r"runtime\.goexit(?:\.abi0)?;",
    "<rust-runtime>": r"(?:[^;]*\b(?:std|core)::[^;]*;|(?:__rust_try|[^;]*_\[i\]);)+",
}

WHOLE = ("",)
CUT = ("[truncated]",)
REPAIRED = ("[joined]", "[fp-chain]")
ANY = WHOLE + CUT + REPAIRED


class Shape(NamedTuple):
    name: str  # the thread's name while it has this stack
    stack: str
    argument: str = ""  # what the program is asked to run, if that is not the name
    suite: str = "c"
    needs: str = ""  # a trait; see traits()
    marks: tuple[str, ...] = WHOLE
    # A [truncated] stack is an end of `stack`, with at least `kept` of its words, and the
    # recording counts it under one of `reasons`.
    reasons: str = ""
    kept: int = 2
    excused: str = ""  # a trait under which any mark is right
    must_show: str = ""  # a frame that some sample has


MAIN = "<start> main"
TWIN = f"{MAIN} twin_work spin"
SIGNAL = "wait_for_signal <trampoline> on_alarm"
FAULT = "fault load <trampoline> on_fault spin"
RECORDS = "<start-records> main"

SHAPES = [
    Shape("leaf", f"{MAIN} shape_leaf middle spin"),
    Shape("calls", f"{MAIN} shape_calls |saves_registers|saves_registers;tiny_leaf",
          must_show="tiny_leaf"),
    Shape("recursion", f"{MAIN} shape_recursion recurse{{40}} spin"),
    Shape("inlined", f"{MAIN} shape_inlined outer_inline_[i] inner_inline_[i] spin"),
    Shape("noreturn", f"{MAIN} shape_noreturn ends_in_call never_returns spin"),
    Shape("alloca", f"{MAIN} shape_alloca allocates middle spin"),
    Shape("realigned", f"{MAIN} shape_realigned realigns middle spin"),
    Shape("expression", f"{MAIN} shape_expression computed_cfa spin", needs="64-bit"),
    Shape("tagged", f"{MAIN} shape_tagged tagged_frame spin", needs="arm64"),
    Shape("sve", f"{MAIN} shape_sve scalable_frame spin", needs="sve"),
    Shape("sve_length", f"{MAIN} shape_sve_length scalable_frame spin", needs="sve"),

    Shape("signal", f"{MAIN} shape_signal {SIGNAL} spin"),
    Shape("nested_signal", f"{MAIN} shape_nested_signal {SIGNAL} {FAULT}"),
    Shape("sigaltstack", f"{MAIN} shape_sigaltstack {FAULT}",
          marks=CUT, reasons="other_stack", kept=4),

    Shape("qsort", f"{MAIN} shape_qsort <sort> compare spin"),
    # Debian's armhf clock_gettime has neither an unwind entry nor a frame record.
    Shape("vdso", f"{MAIN} shape_vdso <clock>",
          excused="32-bit", reasons="no_unwind_info", kept=1),
    Shape("plt", f"{MAIN} shape_plt |nothing@plt|nothing", must_show="nothing@plt"),
    # 32-bit ARM has no agreed layout for a frame record.
    Shape("framed_library", f"{MAIN} shape_framed_library framed_outer framed_inner callback spin",
          excused="32-bit", reasons="no_unwind_info", kept=3),
    Shape("bare_library", f"{MAIN} shape_bare_library bare_outer bare_inner callback spin",
          marks=WHOLE + CUT, reasons="no_unwind_info", kept=3),

    Shape("huge_frame", f"{MAIN} shape_huge_frame middle spin",
          marks=CUT + REPAIRED, reasons="window_too_small", kept=3),
    Shape("no_progress", "stuck_entry spin", needs="64-bit", marks=WHOLE + CUT,
          reasons="bad_frame no_unwind_info"),
    Shape("deep", "descend{100,4999} spin", marks=CUT, reasons="window_too_small too_deep"),
    # ARM's copy can stop some bytes short of the unreadable page, and lose the frame just below it.
    Shape("untouched", f"{MAIN} shape_untouched large_buffer middle spin",
          marks=CUT + REPAIRED, reasons="page_unreadable"),
    Shape("join_whole", f"{MAIN} shape_join large_buffer middle spin", "join"),
    Shape("join_cut", f"{MAIN} shape_join large_buffer middle spin", "join",
          marks=CUT + ("[fp-chain]",), reasons="page_unreadable"),

    Shape("thread", "<clone> thread_main spin"),
    Shape("renamed", "<clone> thread_main second_job spin", "thread"),
    Shape("fork", f"{MAIN} shape_fork forked_child spin", excused="a53", reasons="page_unreadable"),
    Shape("before_exec", f"{MAIN} shape_exec spin", "exec"),
    Shape("after_exec", TWIN, "exec"),
    Shape("pid_first", f"{MAIN} shape_first_owner spin", "pid_reuse", needs="board"),
    Shape("pid_again", TWIN, "pid_reuse", needs="board"),
    Shape("dlopen", f"{MAIN} shape_dlopen a_first"),
    Shape("after_dlclose", f"{MAIN} shape_dlopen b_first", "dlopen"),
    Shape("below_overlay", f"{MAIN} shape_overlay a_first", "overlay"),
    Shape("in_overlay", f"{MAIN} shape_overlay b_second", "overlay"),
    Shape("above_overlay", f"{MAIN} shape_overlay a_third", "overlay"),
    Shape("deleted", TWIN),
    Shape("replaced", TWIN),
    Shape("memfd", TWIN),
    Shape("namespace", TWIN, needs="board"),

    # The kernel's walk cannot tell a root from a broken chain, so any mark will do.
    Shape("leaf", f"{RECORDS} shape_leaf middle spin", suite="fp", marks=ANY, kept=5),
    Shape("recursion", f"{RECORDS} shape_recursion recurse{{40}} spin", suite="fp", marks=ANY,
          kept=5),
    Shape("huge_frame", f"{RECORDS} shape_huge_frame middle spin", suite="fp", marks=ANY, kept=5),
    Shape("thread", "<clone-records> thread_main spin", suite="fp", marks=ANY, kept=3),
    Shape("dlopen", f"{RECORDS} shape_dlopen a_first", suite="fp", marks=ANY, kept=4),

    Shape("leaf", f"{MAIN} shape_leaf middle spin", suite="chain"),
    Shape("untouched", f"{RECORDS} shape_untouched large_buffer middle spin", suite="chain",
          marks=REPAIRED),
    # On the Cortex-A53 the kernel's own walk stops at the same page as its copy.
    Shape("fork", f"{RECORDS} shape_fork forked_child spin", suite="chain",
          marks=WHOLE + REPAIRED, excused="a53", reasons="page_unreadable", kept=1),

    Shape("musl_thread", "__clone|clone start thread_main spin", suite="musl",
          marks=WHOLE + CUT, reasons="no_unwind_info bad_frame", kept=3),
    Shape("goroutine", "<goexit> main.outer main.middle main.spin", suite="go"),
    Shape("rust", f"{MAIN} <rust-runtime> shapes::main shapes::work::middle shapes::work::spin",
          suite="rust"),
]


def traits(variant: Variant, machine: str) -> set[str]:
    target = variant.target(machine)
    holds = {
        "board": machine != "native",
        # The 32-bit kernel's Cortex-A15 has no hardware access flag either.
        "a53": machine == "a53" or (machine in MODELS and MODELS[machine].target == "armhf"),
        "32-bit": target == "armhf",
        "64-bit": target != "armhf",
        "arm64": is_arm64(target),
        "x86-64": target == "native" and not is_arm64(target),
        "sve": target == "arm64" and machine != "a53",
    }
    return {trait for trait in holds if holds[trait]}


def shapes_for(variant: Variant, machine: str) -> list[Shape]:
    present = traits(variant, machine)
    clone = "<clone32>" if "32-bit" in present else "<clone>"
    return [
        shape._replace(
            stack=shape.stack.replace("<clone>", clone),
            # A real processor may never stop on a stub that is a single jump.
            must_show="" if shape.name == "plt" and machine == "native" else shape.must_show,
            marks=ANY if shape.excused in present else shape.marks,
        )
        for shape in SHAPES
        if shape.suite == variant.suite and shape.needs in present | {""}
    ]


def arguments(shapes: list[Shape]) -> list[str]:
    return list(dict.fromkeys(shape.argument or shape.name for shape in shapes))


def word_pattern(word: str) -> str:
    if word in CLASSES:
        return CLASSES[word]
    names, brace, repeats = word.partition("{")
    choices = "|".join(re.escape(name + ";") if name else "" for name in names.split("|"))
    return f"(?:{choices}){brace}{repeats}"


def is_exact(shape: Shape, stack: Stack) -> bool:
    if stack.mark not in shape.marks:
        return False
    words = [word_pattern(word) for word in shape.stack.split()]
    starts = range(len(words) - shape.kept + 1) if stack.mark in CUT else range(1)
    text = "".join(frame + ";" for frame in stack.user_frames)
    return any(re.fullmatch("".join(words[start:]), text) for start in starts)


def describe(stack: Stack) -> str:
    frames = stack.user_frames
    shown = frames if len(frames) <= 16 else (*frames[:8], f"({len(frames)} in all)", *frames[-6:])
    return f"\n    {stack.samples:5} {stack.mark} {' '.join(shown)}"


def shape_fault(shape: Shape, stacks: list[Stack]) -> str:
    total = count(stacks)
    wrong = [stack for stack in stacks if not is_exact(shape, stack)]
    if total < FEWEST_SAMPLES:
        return f"only {total} samples"
    if total - count(wrong) < REQUIRED_SHARE * total:
        commonest = sorted(wrong, key=lambda stack: -stack.samples)[:3]
        heading = f"{count(wrong)} of {total} are not {'|'.join(shape.marks)} {shape.stack}"
        return heading + "".join(map(describe, commonest))
    if shape.must_show and not any(shape.must_show in stack.frames for stack in stacks):
        return f"no sample shows {shape.must_show}"
    return ""


def faults(recording: Recording, shapes: list[Shape]) -> list[str]:
    """Says what is wrong with a recording of the shapes."""
    found = []
    cut: dict[str, int] = collections.Counter()
    for shape in shapes:
        stacks = [stack for stack in recording.stacks if stack.thread == shape.name]
        if fault := shape_fault(shape, stacks):
            found.append(f"{shape.name}: {fault}")
        elif shape.reasons:
            cut[shape.reasons] += count([stack for stack in stacks if stack.mark in CUT])

    counted = recording.info["cut"]
    for reasons in cut:
        # Shapes whose reasons are all among these have to fit in the same counts.
        expected = sum(cut[other] for other in cut if set(other.split()) <= set(reasons.split()))
        if sum(counted[reason] for reason in reasons.split()) < REQUIRED_SHARE * expected:
            found.append(f"{expected} stacks were cut by {reasons}, but info counts {counted}")
    for mark, key in zip(REPAIRED, ("joined", "continued")):
        marked = count([stack for stack in recording.stacks if stack.mark == mark])
        if recording.info[key] != marked:
            found.append(f"{marked} stacks are {mark}, but info counts {recording.info[key]}")
    return found
