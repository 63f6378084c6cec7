"""Parse durations and dates as people type them, and read the clock."""

import re
from datetime import MAXYEAR, MINYEAR, UTC, date, datetime, time, timedelta

from hardwon.core.errors import UsageError
from hardwon.core.lazy_regex import regex

NEVER = datetime.max.replace(tzinfo=UTC)
_UNITS = {
    "s sec second": timedelta(seconds=1),
    "m min minute 分钟": timedelta(minutes=1),
    "h hr hour 小时": timedelta(hours=1),
    "d day 天": timedelta(days=1),
    "w wk week 周": timedelta(weeks=1),
    "mo month 个月": timedelta(days=30),
    "y yr year 年": timedelta(days=365),
}
_UNIT_OF = {name: unit for names, unit in _UNITS.items() for name in names.split()}
_DURATION = regex(r"(?:in )?\+?(?P<number>\d{1,5}(?:\.\d+)?|an?(?= )|next(?= )) ?(?P<unit>[^\d\s]+?)s?后?")
_DAYS_AHEAD = {"today": 0, "tomorrow": 1, "今天": 0, "明天": 1}
_clock = datetime.now
_MAX_DURATION = timedelta(days=365_000)


def now() -> datetime:
    return _clock(UTC)


def in_utc(moment: datetime | None) -> datetime | None:
    """Convert an external time to UTC, taking a naive one as local. Raise UsageError if its year is out of range."""
    if moment is None or moment == NEVER:
        return moment
    if not MINYEAR < moment.year < MAXYEAR:
        raise UsageError(f"The time {moment.isoformat()} is out of range.")
    return moment.astimezone(UTC)


def parse_duration(text: str) -> timedelta | None:
    """Parse a duration such as `30d` or `2 weeks`. Return None for `never`."""
    if text.strip().lower() == "never":
        return None
    if (duration := _duration(text)) is None:
        raise UsageError(f"{text!r} is not a length of time. Write it like 12h, 30d, 2w, 6mo, 1y or never.")
    return duration


def parse_expiry(when: str | date | timedelta) -> datetime:
    """Convert a duration or a date to an expiry time. A date expires at the end of that day, in local time."""
    try:
        if isinstance(when, timedelta):
            return now() + when
        if isinstance(when, datetime):
            return when.astimezone(UTC)
        if isinstance(when, date):
            return datetime.combine(when, time.max).astimezone(UTC)
    except (OverflowError, ValueError) as error:
        raise UsageError(f"The expiry {when} is out of range. For no end, give 'never'.") from error
    text = when.strip().lower()
    if text == "never":
        return NEVER
    if text in _DAYS_AHEAD:
        return parse_expiry(date.today() + timedelta(days=_DAYS_AHEAD[text]))
    duration = _duration(when)
    return parse_expiry(_date(when.strip()) if duration is None else duration)


def _duration(text: str) -> timedelta | None:
    match = _DURATION.fullmatch(re.sub(r"(?<=\d)M$", "mo", " ".join(text.split())).lower())
    if not match or match["unit"] not in _UNIT_OF:
        return None
    return min(_UNIT_OF[match["unit"]] * (float(match["number"]) if match["number"][0].isdigit() else 1), _MAX_DURATION)


def _date(text: str) -> datetime:
    from dateutil import parser

    spelled = re.sub(r"(\d{4})年(\d+)月(\d+)[日号]?", r"\1-\2-\3", re.sub(r"(?i)^(next|this|on) ", "", text))
    year_first = bool(re.match(r"\d{4}", spelled))
    has_time = re.search(r"\d:\d|\d ?[ap]m\b", text, re.IGNORECASE)
    default = datetime.combine(date.today(), time.min if has_time else time.max)
    try:
        if len(re.findall(r"\d+|[a-zA-Z]+", spelled)) < 2 and not re.fullmatch(r"\d{8}|\w+day", spelled):
            raise ValueError(text)
        interpretations = {
            parser.parse(spelled, default=default, dayfirst=first and not year_first) for first in (True, False)
        }
        moment = min(interpretations)
        # "1 March", with no year, is the next one.
        if moment.date() < date.today() and not re.search(r"\d{4}|\d+\W\d+\W\d+", spelled):
            moment = moment.replace(year=moment.year + 1)
        moment = moment.astimezone(UTC)
    except (ValueError, OverflowError) as error:
        raise UsageError(f"Cannot tell when {text!r} is. Write it like 30d, 2027-03-01 or 1 March 2027.") from error
    if len(interpretations) > 1:
        first, second = sorted(interpretations)
        raise UsageError(f"{text!r} may be {first:%d %B} or {second:%d %B}. Write it like {first:%Y-%m-%d}.")
    return moment
