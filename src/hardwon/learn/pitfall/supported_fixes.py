"""Decide which fixes the evidence on one error supports."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from hardwon.core.evidence import Evidence
from hardwon.learn import evidence_counts
from hardwon.learn.error_recovery import Fix
from hardwon.learn.pitfall.findings import PitfallDetail, is_judgement
from hardwon.signals.redaction import is_redacted

# A second fix, a next error or a failing program is mentioned if at least this share of the runs have it.
NOTABLE_SHARE = 0.25


@dataclass(frozen=True, slots=True)
class PitfallCase:
    """One occurrence of an error, with its evidence and parsed detail."""

    evidence: Evidence
    detail: PitfallDetail
    judgement: bool | None = None
    """Whether a model that read the steps confirmed the fix. None if no model was asked."""


@dataclass(frozen=True, slots=True)
class SupportedFix:
    """A fix, with the cases in which it worked and the number of runs in which it did not."""

    fix: Fix
    cases: Sequence[PitfallCase]
    failed_tries: int

    @property
    def evidence(self) -> list[Evidence]:
        return [case.evidence for case in self.cases]

    @property
    def hold(self) -> str:
        """Why the fix should wait for review, or ""."""
        if self.fix.risk:
            return f"The fix {self.fix.risk}, so a person should approve it."
        if all(evidence.is_graded_failure for evidence in self.evidence):
            return "The fix was seen only in runs that failed."
        if self.failed_tries > len(self.cases):
            return "The fix has failed more often than it has worked."
        return ""


_Groups = dict[tuple[str, str], list[tuple[PitfallCase, Fix]]]


def cases_of(evidence: Sequence[Evidence]) -> list[PitfallCase]:
    """Return the cases in some evidence, each with any judgement of its fix."""
    judgements = {(item.run, item.detail["judged"]): item.detail["holds"] for item in evidence if is_judgement(item)}
    details = ((item, msgspec.convert(item.detail, PitfallDetail)) for item in evidence if not is_judgement(item))
    return [
        PitfallCase(item, detail, judgements.get((item.run, detail.fix and detail.fix.key))) for item, detail in details
    ]


def supported_fixes_of(cases: Sequence[PitfallCase]) -> list[SupportedFix]:
    """Return the fixes that have enough witnesses, best first."""
    groups: _Groups = defaultdict(list)
    for case in cases:
        # A fix from which a secret was redacted cannot be followed.
        if (fix := case.detail.fix) and case.judgement is not False and not is_redacted(fix.advice):
            groups[fix.key, fix.risk].append((case, fix))
    groups |= _commonest_script_fix(cases)
    found = [_supported_fix(group, cases) for group in groups.values() if _is_supported(group, cases)]
    most = max((len(remedy.cases) for remedy in found), default=0)

    def rank(remedy: SupportedFix) -> tuple[bool, int, int, str]:
        # Prefer a fix that says what works to one that only omits something, unless few runs used it.
        says_more = not remedy.fix.is_obvious and len(remedy.cases) >= NOTABLE_SHARE * most
        return not says_more, -len(remedy.cases), remedy.failed_tries, remedy.fix.key

    return sorted(found, key=rank)


def _is_supported(group: Sequence[tuple[PitfallCase, Fix]], cases: Sequence[PitfallCase]) -> bool:
    if evidence_counts.witnesses(case.evidence for case, _ in group) > 1 or any(case.judgement for case, _ in group):
        return True
    # An obvious fix is worth a record only if the mistake keeps being made.
    is_repeated = evidence_counts.witnesses(case.evidence for case in cases) > 1 or (
        len(group) > 1 and bool(cases[0].detail.error)
    )
    return any(not fix.needs_second_witness and (is_repeated or not fix.is_obvious) for _, fix in group)


def _supported_fix(group: Sequence[tuple[PitfallCase, Fix]], cases: Sequence[PitfallCase]) -> SupportedFix:
    wording = evidence_counts.most_common(fix.advice for _, fix in group)
    usual = next(fix for _, fix in group if fix.advice == wording)
    tried = {case.evidence.run for case in cases if any(fix.key == usual.key for fix in case.detail.futile)}
    return SupportedFix(usual, [case for case, _ in group], len(tried - {case.evidence.run for case, _ in group}))


def _commonest_script_fix(cases: Sequence[PitfallCase]) -> _Groups:
    """Return the change that most rewritten scripts have in common, if there is one."""
    groups: _Groups = defaultdict(list)
    for case in cases:
        for hunch in case.detail.hunches:
            groups[hunch.key, hunch.risk].append((case, hunch))
    support = {key: evidence_counts.witnesses(case.evidence for case, _ in group) for key, group in groups.items()}
    rewriters = evidence_counts.witnesses(case.evidence for case in cases if case.detail.hunches)
    commonest = sorted(support, key=lambda key: (-support[key], key))[:1]
    return {key: groups[key] for key in commonest if 2 * support[key] >= rewriters}
