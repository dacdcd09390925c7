import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorebook.board.plans.plan import parse_plan
from lorebook.errors import InvalidFile, InvalidInput

HEADINGS = """\
# Ferry bookings

## Overview
Only explains.

## Task 1: Model the timetable

Sailings repeat weekly.

**Acceptance Criteria:**
- A sailing has a port, a time and a boat
- Summer time is handled
  on both sides
**Files:** src/timetable.py, tests/test_timetable.py

## Task 2: Sell tickets
**Depends:** Task 1
**Priority:** High
**Constraints:**
- No card data is stored

### Task 3: Print boarding passes
#### Files
- `src/print.py` (new)

**Depends on:** Tasks 1-2
"""

STEPS = """\
# Tide plan

## File Structure
- `tide.py`

## Chunk 1: Reading

### Task 1: Parse `tide.csv`

**Files:**
- Create: `src/tide.py`
- Modify: `src/app.py:10-20` (near `main.run`)

- [x] **Step 1:** Write the guide

```markdown
### Task 9: Only an example
```bash
tide --help
```
## Usage
```

- [x] **Step 2:** Commit

### Task 2: Draw the curve

- [x] **Step 1:** Quote a template

```markdown
Run:

```
## Task 8: Also an example
```
```

- [ ] **Step 2:** Commit

<!--
### Task 7: Commented out
-->
## Self-Review
- [ ] All is covered
"""

CODED = """\
---
description: tasks
---
## Format: `[ID] [P?] Description`
- **[P]**: parallel

## Phase 1: Setup
- [X] T001 Create the layout in src/kiln/
- [ ] T002 [P] [US1] Read the probe in `src/probe.py` and src/units.py, using Node.js
  and read/write locks (depends on T001)
- [ ] **T003** [P] ~~Add a fan~~ not needed

## Phase 2: Firing
- [ ] T005 [US2] Ramp the heat (depends on T001–T003)
  - [ ] check the curve
- [ ] T004 Cool down

## Dependencies
- T004 depends on T005
- T002 and T003 can run in parallel

## Validation
- [ ] Every story has a test
"""

NUMBERED = """\
## 1. Storage
- [x] 1.1 Add `db/schema.sql`
- [ ] 1.2 Migrate to Python 3.12, which depends on 3.11 being gone
  - [ ] 1.2.1 Copy rows

## 2. Release
- [ ] 2. Publish
  - [ ] 2.1 Tag it (after 1.2)
  - [ ] 2.10 Announce
"""


def shape(text):
    return [(t.label, t.title, t.done, [need.label for need in t.needs]) for t in parse_plan(text).tasks]


def test_headings_with_fields():
    assert shape(HEADINGS) == [
        ("1", "Model the timetable", False, []),
        ("2", "Sell tickets", False, ["1"]),
        ("3", "Print boarding passes", False, ["1", "2"]),
    ]
    first, second, third = (task.values for task in parse_plan(HEADINGS).tasks)
    assert first["notes"] == "Sailings repeat weekly."
    assert first["criteria"] == ["A sailing has a port, a time and a boat", "Summer time is handled on both sides"]
    assert (first["files"], third["files"]) == (["src/timetable.py", "tests/test_timetable.py"], ["src/print.py"])
    assert (second["priority"], second["constraints"]) == ("high", ["No card data is stored"])


def test_headings_with_steps_and_quoted_markdown():
    assert shape(STEPS) == [("1", "Parse `tide.csv`", True, []), ("2", "Draw the curve", False, [])]
    first, second = (task.values for task in parse_plan(STEPS).tasks)
    assert first["files"] == ["src/tide.py", "src/app.py"]
    assert first["notes"].endswith("**Step 2:** Commit")
    assert "Also an example" in second["notes"]


def test_a_fence_that_is_never_closed_is_pointed_out():
    plan = parse_plan("## Task 1: a\n```sh\nmake\n\n## Task 2: b\n")
    assert plan.warnings == ["Line 5: '## Task 2: b' is in a code block or a comment, so it is not a task."]
    assert parse_plan(STEPS).warnings == [
        "Line 44: 1 box is outside the plan's tasks and left out, from 'All is covered' on."
    ]


def test_checkboxes_with_ids():
    assert [(label, done, needs) for label, _, done, needs in shape(CODED)] == [
        ("T001", True, []),
        ("T002", False, ["T001"]),
        ("T003", False, []),
        ("T005", False, ["T001", "T002", "T003"]),
        ("T004", False, ["T005"]),
    ]
    tasks = [task.values for task in parse_plan(CODED).tasks]
    assert [task["files"] for task in tasks[:3]] == [["src/kiln/"], ["src/probe.py", "src/units.py"], []]
    assert (tasks[3]["title"], tasks[3]["tags"]) == ("Ramp the heat", ["us2"])
    assert tasks[3]["notes"] == "- [ ] check the curve\n\nPart of: Phase 2: Firing"


def test_numbered_checkboxes():
    found = [(label, needs) for label, _, _, needs in shape(NUMBERED)]
    assert found == [("1.1", []), ("1.2", ["1.2.1"]), ("1.2.1", []), ("2.1", ["1.2"]), ("2.10", [])]


def test_plain_headings_and_plain_checkboxes():
    text = "## Goal\nx\n## Backend\n### Add login\n### Add logout\n**Depends:** Add login\n## Write docs\n## Notes\n"
    tasks = parse_plan(text + "### Cookies\n").tasks
    assert [task.title for task in tasks] == ["Add login", "Add logout", "Write docs"]
    assert tasks[1].needs == [tasks[0]]
    assert [t[1:3] for t in shape("## Soon\n- [x] Oil it\n  - [ ] step\n- [ ] Sand it\n")] == [
        ("Oil it", True),
        ("Sand it", False),
    ]


def test_references_to_groups_and_repeated_numbers():
    text = "## Phase 1\n### Task 1: a\n### Task 2: b\n## Phase 2\n### Task 1: c\nDepends: Phase 1\n"
    tasks = parse_plan(text + "### Task 2: d\n**Depends**: Task 1 (the new one)\n**Dependencies:** numpy\n").tasks
    assert [[need.title for need in task.needs] for task in tasks] == [[], [], ["a", "b"], ["c"]]


def test_remarks_around_labels_and_references():
    text = "## TASK-01: a\n## Task 2 (R7): b\n**Depends on:** TASK-01, which adds 2 tables, 9 views. Not Task 3.\n"
    assert shape(text + "## Task 3: c ✅\n**Depends:** None (can start now)\n") == [
        ("01", "a", False, []),
        ("2", "b", False, ["01"]),
        ("3", "c", True, []),
    ]
    tasks = parse_plan("- [ ] T001 Sum it. **Acceptance**: It adds up.\n  - [ ] T001a Test (depends on T001)\n").tasks
    assert (tasks[0].values["criteria"], tasks[0].needs, tasks[1].needs) == (["It adds up."], [], [tasks[0]])


@pytest.mark.parametrize("plan", [HEADINGS, STEPS, CODED, NUMBERED])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n\n" + text.replace("\n", "  \n").rstrip(),
        lambda text: text.replace("\n- ", "\n* ").replace("Task", "TASK").replace("Depends", "depends"),
    ],
)
def test_a_plan_reads_the_same_however_it_is_saved(plan, save):
    assert shape(save(plan)) == shape(plan)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Just words.", "holds no tasks"),
        ("\n## Task 1: a\n**Depends:** Task 7\n", ":2: unknown dependency: a -> Task 7"),
        ("- [ ] T001 a (depends on T009)\n", "a -> T009"),
    ],
)
def test_a_plan_that_cannot_be_used_says_why(text, cause):
    with pytest.raises(InvalidFile, match=cause):
        parse_plan(text)


@given(st.lists(st.sampled_from((HEADINGS + STEPS + CODED + NUMBERED).split("\n")) | st.text(max_size=12)))
def test_any_text_gives_titled_tasks_or_a_clear_error(lines):
    try:
        tasks = parse_plan("\n".join(lines)).tasks
    except InvalidFile as error:
        assert "holds no tasks" in str(error) or "unknown dependency" in str(error)
    else:
        assert all(task.values["title"] for task in tasks)


PHASED = """\
## Phase 1: Setup
- [ ] T1 Make the layout
## Phase 2: Foundational (Blocking)
- [ ] T2 Add the probe
- [ ] T3 Calibrate it (depends on T2)
## Phase 3: User Story 1 - Fire (Priority: P1)
### Implementation for User Story 1
- [ ] T4 Ramp up
- [ ] T5 Hold (depends on T4)
## Phase 4: User Story 2 - Cool
- [ ] T6 Vent
## Phase N: Polish
- [ ] T7 Write the manual
## Dependencies & Execution Order
"""


@pytest.mark.parametrize(
    ("line", "added"),
    [
        (
            "**Foundational (Phase 2)**: Depends on Setup completion - BLOCKS all user stories",
            {"T2": ["T1"], "T4": ["T3"], "T6": ["T3"]},
        ),
        ("**User Stories (Phase 3+)**: All depend on the Foundation", {"T4": ["T3"], "T6": ["T3"]}),
        ("**Phases 3–4**: Each can start right after Phase 1", {"T4": ["T1"], "T6": ["T1"]}),
        ("**Polish (Final Phase)**: Depends on all chosen user stories being complete", {"T7": ["T5", "T6"]}),
        ("**User Story 2 (P2)**: Can start after Foundational (Phase 2) - May use US1", {"T6": ["T3"]}),
        ("**US2**: Depends on US1 (needs 2 probes)", {"T6": ["T5"]}),
        ("**User Story 2 (P2)**: No dependency on US1", {}),
        ("**Setup (Phase 1)**: Depends on Phase 3", {"T1": ["T5"]}),
    ],
)
def test_the_stated_order_of_phases_becomes_dependencies(line, added):
    needs = {label: needs for label, _, _, needs in shape(f"{PHASED}- {line}\n") if needs}
    assert needs == {"T3": ["T2"], "T5": ["T4"]} | added


def order(text):
    """Each wait as `later<earlier`, and the warnings."""
    plan = parse_plan(text)
    return " ".join(f"{t.label}<{n}" for t in plan.tasks for n in sorted(n.label for n in t.needs)), plan.warnings


STAGES = """\
# Tasks: Kiln
## Phase 1: Setup
- [ ] T1 Make the layout
## Phase 2: Foundational
- [ ] T2 Add the probe
- [ ] T3 Add the relay
## Phase 3: User Story 1 - Fire
- [ ] T4 Ramp up
## Phase 4: Polish
- [ ] T5 Write the manual
## Dependencies
"""


@pytest.mark.parametrize(
    ("said", "wired"),
    [
        ("Phase 1 must be completed before Phase 2", "T2<T1 T3<T1"),
        ("- Phase 1 (Setup) must finish before Phases 3 and 4 can start.", "T4<T1 T5<T1"),
        ("- Phase 3 must be completed before any other phases", "T5<T4"),
        ("- Phase 4 must be completed after all other phases", "T5<T1 T5<T2 T5<T3 T5<T4"),
        ("- Phase 3 cannot start until Phase 1 is done", "T4<T1"),
        ("- Once Phase 1 is complete, Phase 3 can begin", "T4<T1"),
        ("- T3 can only start when T2 is done", "T3<T2"),
        ("> T2 before T3", "T3<T2"),
        ("- Setup before Polish", "T5<T1"),
        ("- Setup blocks everything", "T2<T1 T3<T1 T4<T1 T5<T1"),
        ("- T002 before T003", "T3<T2"),
        ("- t2 BEFORE t3", "T3<T2"),
        ("- T2 before T3, T4 before T5", "T3<T2 T5<T4"),
        ("- T2 before T3 before T4", "T3<T2 T4<T3"),
        ("- Parts (T2-T3) before firing (T4)", "T4<T2 T4<T3"),
        ("- T1 blocks T2, T4", "T2<T1 T4<T1"),
        ("- T2 depends on T1 and blocks T5", "T2<T1 T5<T2"),
        ("- T2 requires T1; T5 needs T3 and T4.", "T2<T1 T5<T3 T5<T4"),
        ("- T1 is a prerequisite for T4", "T4<T1"),
        ("- T4 (depends on T2)", "T4<T2"),
        ("- T4 is blocked by T2 but not by T3", "T4<T2"),
        ("- T2 and T3 can run in parallel after T1", "T2<T1 T3<T1"),
        ("- T3 after T1, in parallel with T2", "T3<T1"),
        ("- Do T1 first, then T4", "T4<T1"),
        ("- T3 must come after\n  T2", "T3<T2"),
        ("- T4\n  - Depends on: T2\n  - Blocks: T5", "T4<T2 T5<T4"),
        ("### Phase 3\n- Requires Phase 1", "T4<T1"),
        ("- T2-T4 must run in sequence", "T3<T2 T4<T3"),
        ("Complete the phases in order.", "T2<T1 T3<T1 T4<T2 T4<T3 T5<T4"),
        ("Setup (Phase 1) → Foundational (Phase 2)", "T2<T1 T3<T1"),
        ("Setup -> US1 -> Polish", "T4<T1 T5<T4"),
        ("**Critical path**: T1 → T2/T3 → T5.", "T2<T1 T3<T1 T5<T2 T5<T3"),
        ("T1 → (T2, T3) → T5", "T2<T1 T3<T1 T5<T2 T5<T3"),
        ("T1 → T2, T1 → T3", "T2<T1 T3<T1"),
        ("- T4 ← T2", "T4<T2"),
        ("T2 before T3\nT4 before T5", "T3<T2 T5<T4"),
        ("- Wave 1: T1\n- Wave 2: T2, T3 (parallel)\n- Wave 3: T5", "T2<T1 T3<T1 T5<T2 T5<T3"),
        ("### Execution order\n1. T2\n2. T1 and T3", "T1<T2 T3<T2"),
        ("| Task | Depends on | Blocks |\n|---|---|---|\n| T1 | - | T2 |\n| T4 | T2, T3 | |", "T2<T1 T4<T2 T4<T3"),
        ("| Phase | Needs |\n|-|-|\n| 3 | Setup |", "T4<T1"),
        ("```mermaid\ngraph TD\n  A[T1: Layout] --> B[Phase 3]\n  B -->|then| T5\n```", "T4<T1 T5<T4"),
        ("```\nT1 → T2 → T4\n```", "T2<T1 T4<T2"),
        ("```\nPhase 1: Setup\n    ↓\nT2, T3\n    │\n    ▼\nPolish\n```", "T2<T1 T3<T1 T5<T2 T5<T3"),
        ("```\nT1\n├── T2\n│   └── T4\n└── T3\n```", "T2<T1 T3<T1 T4<T2"),
        ("```\nT2 ──┐\n     ├──→ T4 ── T5\nT3 ──┘\n```", "T4<T2 T4<T3 T5<T4"),
        ("```\nPhase 2\n├── T2\n└── T3\n```", ""),
        ("- T3 does not depend on T2", ""),
        ("- T2 and T3 can run in parallel", ""),
        ("- T4 is independent of T2", ""),
        ("- Phase 1: No dependencies - can start immediately", ""),
        ("- Requires Python 3.12 and 2 probes", ""),
        ("### Within Each Story\n- Setup before polish", ""),
    ],
)
def test_the_ways_to_state_an_order(said, wired):
    assert order(f"{STAGES}{said}\n") == (wired, [])


@pytest.mark.parametrize(
    ("said", "warning"),
    [
        ("- T2 feeds T3", "the order in 'T2 feeds T3' was not understood"),
        ("- T4 needs T1. T2 feeds T3.", "the order in 'T2 feeds T3' was not understood"),
        ("- T2 before T9", "the order in 'T2 before T9' was not understood"),
        ("- deps: T3 → T2", "was not understood"),
        ("- T2 before T3; T3 before T2", "tasks would wait for each other"),
    ],
)
def test_an_order_that_cannot_be_used_is_reported(said, warning):
    wired, (given,) = order(f"{STAGES}{said}\n")
    assert given.startswith("Line 12: ") and warning in given
    assert "T2<" not in wired


def test_order_that_is_stated_in_a_phase_or_a_task():
    gate = "**CRITICAL**: No user story work can begin until this phase is complete\n\n- [ ] T2"
    assert order(STAGES.replace("- [ ] T2", gate)) == ("T4<T2 T4<T3", [])
    assert order(STAGES.replace("Setup", "Setup - MUST COMPLETE BEFORE 3")) == ("T4<T1", [])
    assert order(STAGES.replace("Polish", "Polish (after Phase 3)")) == ("T5<T4", [])
    assert order(STAGES.replace("probe", "probe (blocks T4)").replace("manual", "manual (needs Phase 1)")) == (
        "T4<T2 T5<T1",
        [],
    )
    assert order("## Task 1: a\n## Task 2: b\nThis task depends on Task 1.\n") == ("2<1", [])
    assert order("- [ ] 1.1 a\n- [ ] 1.2 b\n## Notes\n- 1.2 depends on 1.1\n") == ("1.2<1.1", [])
    assert order("- [ ] T1 a\n- [ ] T2 b\n\n**Dependencies:**\n- T1 → T2\n") == ("T2<T1", [])
    assert order("- [ ] 1.1 a\n- [ ] 1.2 b\n  - _Depends on: 1.1_\n") == ("1.2<1.1", [])
    story = "## Phase 3\n### Tests for US1\n- [ ] T1 a\n### Implementation for US1\n- [ ] T2 b\n## Dependencies\n"
    assert order(story + "### Within Each Story\n- Tests MUST fail before implementation\n") == ("T2<T1", [])


def test_a_ticked_task_does_not_hide_the_order_of_those_around_it():
    text = STAGES.replace("[ ] T3 Add the relay", "[x] T3 Add the relay (depends on T2)") + "Phase 2 before Phase 3"
    assert order(text) == ("T3<T2 T4<T2 T4<T3", [])


def test_waves():
    boxes = "- [ ] 1. A\n  - [ ] 1.1 a\n  - [ ]* 1.2 b\n- [ ] 2. Checkpoint - all pass\n- [ ] 3. c\n"
    waves = '{"waves": [{"id": 0, "tasks": ["1.1"]}, {"id": 1, "tasks": ["1.2", "3"]}]}'
    assert order(f"{boxes}## Task Dependency Graph\n```json\n{waves}\n```\n") == ("1.2<1.1 2<1.2 3<1.1", [])
    assert "does not have" in order(f"{boxes}```json\n{waves.replace('3', '4')}\n```\n")[1][0]
    assert "not valid JSON" in order(f"{boxes}```json\n{waves[:-1]}\n```\n")[1][0]


@pytest.mark.parametrize(
    ("text", "wired"),
    [
        ("- [ ] 1. Model\n- [ ] 2. Build the API (depends on 1)\n  - [ ] 2.1 Add the route\n", "2.1<1"),
        ("- [ ] 1. M\n  - [ ] 1.1 a\n- [ ] 2. B\n  - [ ] 2.1 b\n  - _Depends on: 1_\n", "2.1<1.1"),
        ("- [ ] 1. M\n- [ ] 2. B, which depends on 1\n  - [ ] 2.1 b\n    - [ ] 2.1.1 c\n", "2.1<2.1.1 2.1.1<1"),
        ("- [ ] 1.1 a\n- [ ] 1.2 b (depends on 1.1)\n  - [ ] 1.2.1 c\n", "1.2<1.1 1.2<1.2.1 1.2.1<1.1"),
        ("- [ ] 1. a\n- [ ] 2. b (depends on 1)\n- [ ] 2.1 c\n", "2<1 2.1<1"),
        ("- [ ] T1 a\n- [ ] Backend (after T1)\n  - [ ] T2 b\n", "T2<T1"),
        ("## 1. A\n- [ ] 1.1 a\n## 2. B (depends on 1)\n- [ ] 2.1 b\n", "2.1<1.1"),
        ("## Task 1: a\n## Task 2: b (depends on Task 1)\n### Task 2.1: c\n", "2.1<1"),
        ("## Task 1: a\n## Task 2: b\n**Depends:** Task 1\n### Task 2.1: c\n", "2<1 2.1<1"),
        ("- [ ] 1. a\n- [ ] 2. b\n  - [ ] 2.1 c\n## Dependencies\n- 2 depends on 1\n", "2.1<1"),
    ],
)
def test_a_task_waits_for_what_its_parent_waits_for(text, wired):
    assert order(text) == (wired, [])


@pytest.mark.parametrize("box", ["- [>]", "- [!]", "- [?]", "- [  ]", "- [🔄]", "- [o]", "- [WIP]", "-[ ]", "[ ]"])
def test_a_box_with_any_other_mark_is_pending(box):
    assert [
        task[1:3] for task in shape(f"- [ x] Oil it\n{box} Add the route\n- [P] means parallel\n- [1] A book\n")
    ] == [
        ("Oil it", True),
        ("Add the route", False),
    ]


@pytest.mark.parametrize(
    "again",
    [
        "## Parallel Execution Examples\n- [ ] T1 [P] Layout\n- [ ] T2, T3 together\n",
        "## Parallel Example: User Story 1\n### Batch\n- [ ] T001 Layout\n",
        "## For Monday\n- [ ] T1 [P] Make the layout\n- [ ] T2\n",
    ],
)
def test_a_task_that_is_listed_again_is_one_task(again):
    assert shape(STAGES + again) == shape(STAGES)


def test_boxes_are_neither_lost_nor_merged():
    assert len(shape("## Summary\n- [ ] T1 Layout\n" + STAGES)) == 5
    assert len(shape(STAGES + "## Phase 5: Parallel firing\n- [ ] T5 Stack\n## Phase 6\n- [ ] Sweep\n")) == 7
    assert len(shape("## Work\n- [ ] Oil\n- [ ] Sand\n## Progress\n- [ ] Oil\n")) == 2
    assert len(shape("## Door\n- [ ] Oil\n## Order form\n- [ ] Oil\n")) == 2
    assert len(shape("## Door\n- [ ] Oil\n## Status page\n- [ ] Oil\n")) == 2


def test_a_section_can_wait_for_another_unless_that_closes_a_circle():
    text = "## 1. Look\n- [ ] 1.1 Find it\n## 2. Act\n**Depends on:** Stage 1\n\n- [ ] 2.1 Fix it\n"
    assert [needs for *_, needs in shape(text)] == [[], ["1.1"]]
    assert [needs for *_, needs in shape(text.replace("Find it", "Find it (after 2.1)"))] == [["2.1"], []]


def test_documents_that_a_task_only_cites_are_not_its_files():
    tasks = parse_plan("- [ ] T1 Add src/kiln.py and .env.example per data-model.md\n- [ ] T2 Fix quickstart.md").tasks
    assert [task.values["files"] for task in tasks] == [["src/kiln.py", ".env.example"], ["quickstart.md"]]


def test_a_final_phase_and_a_chain_of_stories_are_ordered():
    text = PHASED.replace("Phase N", "Final Phase") + "- **Order**: US1 (Fire) → US2 (Cool)\n"
    needs = {label: needs for label, _, _, needs in shape(text + "- **Polish**: Depends on all user stories\n")}
    assert (needs["T6"], needs["T7"]) == (["T5"], ["T5", "T6"])
    assert shape(PHASED + "- Or one at a time: US1 -> US2\n") == shape(PHASED)


def test_what_a_task_expects_of_its_commands_are_its_criteria():
    steps = "Run: `pytest tide`\nExpected: FAIL, no module\n\nRun: `pytest tide`\n**Expected:** PASS\n"
    steps += "```sh\nmake lint\n```\n\nExpected output: 0 errors\n\n**Step 5: Look**\nExpected: a curve\n"
    tasks = parse_plan(f"### Task 1: a\n{steps}### Task 2: b\n**Done when:** It draws\n\n{steps}").tasks
    assert [task.values["criteria"] for task in tasks] == [
        ["`pytest tide`: PASS", "`make lint`: 0 errors"],
        ["It draws"],
    ]


def test_a_criterion_may_wrap():
    (task,) = parse_plan("- [ ] T1 Fire\n  **Acceptance**: It holds\n  for an hour.\n  Use the big kiln.\n").tasks
    assert (task.values["criteria"], task.values["notes"]) == (["It holds for an hour."], "Use the big kiln.")


def test_global_constraints_hold_for_every_task():
    text = "## Global Constraints\n- {}\n## Dig\n**Constraints:** By hand\n## Plant\n"
    found = [task.values["constraints"] for task in parse_plan(text.format("**No** peat")).tasks]
    assert found == [["By hand", "No peat"], ["No peat"]]
    long = parse_plan(text.format("word " * 500)).tasks[1]
    assert long.values["constraints"] == ["Keep to the Global Constraints of the plan."]


def test_a_short_prohibition_is_not_taken_for_none():
    (task,) = parse_plan("## Task 1: a\n**Constraints:** No mocks\n**Criteria:** None.\n").tasks
    assert (task.values["constraints"], task.values["criteria"]) == (["No mocks"], [])


def test_repetitive_plans_are_bounded():
    with pytest.raises(InvalidInput, match="limited to 100,000 lines"):
        parse_plan("- a\n" * 100_001)
    boxes = "".join(f"- [ ] T{number} a\n" for number in range(1, 1000))
    with pytest.raises(InvalidFile, match="limited to 200,000 dependencies"):
        parse_plan(boxes + "## Dependencies\n" + "- T1-T999 depends on T5000\n" * 300)
    (task,) = parse_plan(f"## {'long ' * 10_000}\n- [ ] T1 a\n").tasks
    assert len(task.values["notes"]) < 600
