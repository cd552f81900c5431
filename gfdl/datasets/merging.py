"""Merges newly loaded photos into a project's collection. A photo's id never changes."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from gfdl.datasets.collection import LABEL_COLUMNS, REQUIRED_COLUMNS, Collection
from gfdl.errors import UserError
from gfdl.io import limits
from gfdl.text import unify_spelling

# The columns that identify a photo across loads, in order of precedence.
_MATCH_COLUMNS = (["digest", "path"], ["digest"], ["path", "source"])


def merge_source(
    existing: Collection, new: Collection, source_index: int, next_id: int
) -> Collection:
    """Return `existing` with `new` as the source at `source_index`, appended or replaced.

    Photos are matched by digest, then by path; unmatched ones get ids from `next_id` upward.
    Photos of the replaced source that are not in `new` are marked `is_missing`.
    """
    is_in_source = (existing.provenance.source == source_index).to_numpy()
    is_missing = existing.provenance.is_missing | is_in_source
    retained = existing.take(~is_missing)
    new = _drop_duplicates(new, retained)
    new = _separate_incompatible_times(new, retained)
    ids = _match_ids(existing.take(is_missing), new, source_index)
    is_unmatched = ids < 0
    ids[is_unmatched] = np.arange(is_unmatched.sum()) + next_id
    is_carried_over = ~existing.provenance.index.isin(ids)
    old_provenance = existing.provenance.assign(is_missing=is_missing)[is_carried_over]
    new_provenance = new.provenance.assign(source=source_index).set_axis(ids)

    # Columns that came only from the replaced source are dropped.
    retained_columns = retained.table.dropna(axis=1, how="all").columns
    columns = retained_columns.union(new.table.columns, sort=False)
    table = pd.concat([existing.table[is_carried_over], new.table], ignore_index=True)
    table = table[list(dict.fromkeys([*REQUIRED_COLUMNS, *columns]))]
    for column in LABEL_COLUMNS:
        # The last spelling takes precedence.
        spellings = [
            *new.table[column].dropna().unique(),
            *retained.table[column].dropna().unique(),
        ]
        table[column] = pd.array(unify_spelling(table[column].fillna(""), spellings), "str")
    limits.check_file_count(len(table))

    features = {
        digest: row for digest, row in existing.features.items() if digest in retained.row_by_digest
    }
    features |= new.features
    if len({len(row) for row in features.values()}) > 1:
        raise UserError("Those photos' features differ in length from the collection's own.")
    sources = existing.sources.copy()
    sources[source_index : source_index + 1] = new.sources
    merged = Collection(table, sources, pd.concat([old_provenance, new_provenance]), features)
    return merged.take(np.argsort(merged.ids))


def remove_source(photos: Collection, source_index: int) -> Collection:
    """Return `photos` with those of `source_index` marked `is_missing`, so their edits remain."""
    is_missing = photos.provenance.is_missing | (photos.provenance.source == source_index)
    sources = photos.sources.copy()
    sources[source_index] = replace(
        sources[source_index], fingerprint="", load_summary="", skipped={}, ambiguity=""
    )
    provenance = photos.provenance.assign(is_missing=is_missing)
    return replace(photos, sources=sources, provenance=provenance)


def retain_later_photos(earlier: Collection, later: Collection) -> Collection:
    """Return `earlier` plus the photos only in `later`, marked `is_missing`: runs may use them."""
    for source_index in range(len(earlier.sources), len(later.sources)):
        later = remove_source(later, source_index)
    added = later.take(~later.provenance.index.isin(earlier.ids))
    return replace(
        earlier,
        table=pd.concat([earlier.table, added.table[REQUIRED_COLUMNS]], ignore_index=True),
        sources=earlier.sources + later.sources[len(earlier.sources) :],
        provenance=pd.concat([earlier.provenance, added.provenance.assign(is_missing=True)]),
    )


def find_renamed_states(before: Collection, after: Collection) -> dict[str, str]:
    """Return {old: new} for each state of `before` whose photos all have one new name `after`."""
    present = after.take(~after.provenance.is_missing)
    previous_states = before.table.state.set_axis(before.ids).reindex(present.ids).to_numpy()
    renames = {}
    for old_name, new_names in present.table.state.groupby(previous_states).unique().items():
        has_one_name = len(new_names) == 1 and pd.notna(new_names[0])
        if has_one_name and old_name not in present.states and new_names[0] not in before.states:
            renames[old_name] = new_names[0]
    return renames


def _match_ids(old: Collection, new: Collection, source_index: int) -> np.ndarray:
    """Return the id in `old` of each photo of `new`, or -1; shape (n_new_photos,)."""
    ids = np.full(len(new.table), -1)
    old = old.take(np.argsort(old.provenance.is_missing.to_numpy(), kind="stable"))
    old_table = old.table.assign(source=old.provenance.source.to_numpy())
    new_table = new.table.assign(source=source_index)
    for columns in _MATCH_COLUMNS:
        available_ids: dict[tuple, deque[int]] = defaultdict(deque)
        assigned_ids = set(ids.tolist())
        old_keys = old_table[columns].itertuples(index=False, name=None)
        for photo_id, key in zip(old.ids, old_keys, strict=True):
            if photo_id not in assigned_ids:
                available_ids[key].append(photo_id)
        for row, key in enumerate(new_table[columns].itertuples(index=False, name=None)):
            if ids[row] < 0 and available_ids[key]:
                ids[row] = available_ids[key].popleft()
    return ids


def _drop_duplicates(new: Collection, existing: Collection) -> Collection:
    """Return `new` with photos skipped if `existing` has them with the same state."""
    existing_keys = set(_iterate_duplicate_keys(existing))
    is_duplicate = np.array([key in existing_keys for key in _iterate_duplicate_keys(new)], bool)
    reasons = dict.fromkeys(new.table.path[is_duplicate], "It is in the collection already.")
    source = replace(new.sources[0], skipped=new.sources[0].skipped | reasons)
    return replace(new.take(~is_duplicate), sources=[source])


def _iterate_duplicate_keys(photos: Collection) -> Iterator[tuple[str, str]]:
    return zip(photos.table.digest, photos.table.state.fillna("").str.casefold(), strict=True)


def _separate_incompatible_times(new: Collection, existing: Collection) -> Collection:
    """Return `new` with its time column renamed if its unit differs from that of `existing`."""
    if not existing.has_time or "time" not in new.table or new.time_unit == existing.time_unit:
        return new
    table = new.table.rename(columns={"time": f"time ({new.time_unit or 'other'})"})
    return replace(new, table=table, sources=[replace(new.sources[0], time_unit="")])
