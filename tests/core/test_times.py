from datetime import date, timedelta

import pytest

from hardwon.core.errors import UsageError
from hardwon.core.times import now, parse_expiry


@pytest.mark.parametrize(
    ("text", "days"),
    [("30d", 30), ("2 weeks", 14), ("in 6 months", 180), ("a year", 365), ("48H", 2), ("30天", 30), ("3\xa0days", 3)],
)
def test_a_length_of_time_counts_from_now(text, days):
    assert abs(parse_expiry(text) - now() - timedelta(days=days)) < timedelta(minutes=1)


@pytest.mark.parametrize(
    "text",
    [
        "2031-03-14",
        "2031/3/14",
        "14 March 2031",
        "Mar 14th, 2031",
        "14.03.2031",
        "03/14/2031",
        "2031年3月14日",
        "20310314",
    ],
)
def test_a_date_lasts_to_the_end_of_its_day(text):
    moment = parse_expiry(text).astimezone()
    assert (moment.date(), moment.hour) == (date(2031, 3, 14), 23)


def test_a_year_first_date_is_never_ambiguous_and_keeps_its_time():
    assert parse_expiry("2031-03-04T10:30:00Z").isoformat() == "2031-03-04T10:30:00+00:00"


@pytest.mark.parametrize(
    ("text", "cause"),
    [("03/04/2031", "04 March or 03 April"), ("soon", "Cannot tell"), ("30", "Cannot tell"), ("-5d", "Cannot")],
)
def test_an_unclear_date_is_refused(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_expiry(text)


def test_an_expiry_beyond_the_calendar_is_refused():
    with pytest.raises(UsageError, match="never"):
        parse_expiry(timedelta.max)
