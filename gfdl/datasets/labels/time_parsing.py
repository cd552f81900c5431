"""Parses free-form times: numbers, such as 3 or "day 3", and dates."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

import dateutil.parser

from gfdl.datasets.labels.options import DATE_ORDERS, AmbiguityError

DATE_UNIT = "date"  # The unit of times measured in days since the Unix epoch.
_SECONDS_PER_UNIT = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
_UNIT_BY_ABBREVIATION = {"s": "second", "min": "minute", "h": "hour", "d": "day", "w": "week"}
_DEFAULT_DATETIME = datetime(2000, 1, 1)  # Supplies the fields that a date such as "3 May" omits.

_UNIT = re.compile(r"(?<![a-z])(second|minute|hour|day|week|month|year|frame)s?(?![a-z])", re.I)
_TIME_STEP = re.compile(
    r"(?<![a-z])(?:minute|hour|day|week|month|frame)s?[ _-]?(\d+(?:\.\d+)?)", re.I
)
_NUMBER = re.compile(r"(?:^-)?\d+(?:[.,]\d+)?(?:[eE][-+]\d\d(?!\d))?")
_DURATION = re.compile(r"(\d+):(\d\d)(?::(\d\d))?")
_ISO_DATETIME = re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[-+][\d:]+)")
# Optional. Its groups are the hour, the minute, the second, and the "a" or "p" of am and pm.
_TIME_OF_DAY = (
    r"(?:\D{1,4}?([01]\d|2[0-3]|\d(?=:))[-:._h]?([0-5]\d)(?:[-:._m]?([0-5]\d))?(?: ?([ap])m)?)?"
)
_YEAR_FIRST_DATE = re.compile(
    r"(?<!\d)((?:19|20)\d\d)(?:[-_./:年] ?(\d\d?)[-_./:月] ?(\d\d?)|(\d\d)(\d\d))" + _TIME_OF_DAY,
    re.I,
)
_YEAR_LAST_DATE = re.compile(
    r"(?<!\d)(\d\d?)[-_./] ?(\d\d?)[-_./] ?(\d{4}|\d\d)(?!\d)" + _TIME_OF_DAY, re.I
)
_MONTH_NAME = re.compile("jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.I)

type TimesByText = dict[str, float]


def parse_times(
    texts: Iterable[str], date_order: str | None = None, column_name: str = ""
) -> tuple[TimesByText, str]:
    """Return the numeric time of each parsable item of `texts`, and their common unit.

    The unit is DATE_UNIT if most texts are dates. Otherwise it is a word such as "hour", taken
    from `texts` or else from `column_name`, or "". Raises AmbiguityError if both "dmy" and "mdy"
    parse the dates, with different results, and `date_order` is None.
    """
    texts = sorted(set(texts))
    date_orders = [date_order] if date_order else DATE_ORDERS
    candidates = [_parse_dates(texts, order) for order in date_orders]
    dates = max(candidates, key=len)
    if 2 * len(dates) <= len(texts):
        return _parse_numbers(texts, column_name)
    first, last = candidates[0], candidates[-1]
    if len(first) == len(last) and first != last:
        example = next(text for text in dates if first[text] != last.get(text))
        answers = {"day, then month": {"dates": "dmy"}, "month, then day": {"dates": "mdy"}}
        raise AmbiguityError(f"Which comes first in the date {example}?", answers)
    return dates, DATE_UNIT


def is_date(text: str) -> bool:
    """Return whether `text` contains a valid year-first date, or is a valid year-last date."""
    if not (_YEAR_FIRST_DATE.search(text) or _YEAR_LAST_DATE.fullmatch(text)):
        return False
    return any(_parse_date(text, date_order) is not None for date_order in DATE_ORDERS)


def is_time_step(text: str) -> bool:
    """Return whether `text` contains a unit followed by a number, such as "day 3"."""
    return bool(_TIME_STEP.search(text))


def _parse_dates(texts: list[str], date_order: str) -> TimesByText:
    return {text: days for text in texts if (days := _parse_date(text, date_order)) is not None}


def _parse_date(text: str, date_order: str) -> float | None:
    """Return the days since the Unix epoch, or None if `text` contains no valid date."""
    text = unicodedata.normalize("NFKC", text)
    with suppress(ValueError, OverflowError):
        if parsed := _parse_datetime(text, date_order):
            timestamp = parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
            return timestamp / _SECONDS_PER_UNIT["day"]
    return None


def _parse_datetime(text: str, date_order: str) -> datetime | None:
    if _ISO_DATETIME.fullmatch(text):
        return datetime.fromisoformat(text)
    if match := _YEAR_FIRST_DATE.search(text):
        year = match[1]
        month = match[2] or match[4]
        day = match[3] or match[5]
    elif match := _YEAR_LAST_DATE.search(text):
        day, month = (match[1], match[2]) if date_order == "dmy" else (match[2], match[1])
        year = match[3] if len(match[3]) == 4 else f"20{match[3]}"
    elif _MONTH_NAME.search(text) and _NUMBER.search(text):
        return dateutil.parser.parse(text, default=_DEFAULT_DATETIME)
    else:
        return None
    *time_fields, meridiem = match.groups()[-4:]
    hour, minute, second = (int(field or 0) for field in time_fields)
    if meridiem:
        hour = hour % 12 + (12 if meridiem.lower() == "p" else 0)
    return datetime(int(year), int(month), int(day), hour, minute, second)


def _parse_numbers(texts: list[str], column_name: str) -> tuple[TimesByText, str]:
    """Return the number in each of `texts`, and the unit. Mixed units convert to the smallest."""
    quantities = {text: quantity for text in texts if (quantity := _parse_quantity(text))}
    units = {unit for _, unit in quantities.values()} - {""}
    if len(units) > 1 and units <= _SECONDS_PER_UNIT.keys():
        smallest_unit = min(units, key=_SECONDS_PER_UNIT.__getitem__)
        times = {}
        for text, (value, unit) in quantities.items():
            seconds = value * _SECONDS_PER_UNIT[unit or smallest_unit]
            times[text] = seconds / _SECONDS_PER_UNIT[smallest_unit]
        return times, smallest_unit
    times = {text: value for text, (value, _) in quantities.items()}
    return times, min(units, default=_parse_unit(column_name))


def _parse_quantity(text: str) -> tuple[float, str] | None:
    """Return the value and unit in `text`, or None unless it has exactly one value."""
    text = unicodedata.normalize("NFKC", text)
    if match := _TIME_STEP.search(text):
        return float(match[1]), _parse_unit(match[0])
    if match := _DURATION.fullmatch(text):
        hours, minutes, seconds = (int(field or 0) for field in match.groups())
        return hours + minutes / 60 + seconds / 3600, "hour"
    numbers = _NUMBER.findall(text)
    if len(numbers) != 1:
        return None
    return float(numbers[0].replace(",", ".")), _parse_unit(text)


def _parse_unit(text: str) -> str:
    if match := _UNIT.search(text):
        return match[1].lower()
    words = re.findall("[a-z]+", text.lower())
    return _UNIT_BY_ABBREVIATION.get(words[-1], "") if words else ""
