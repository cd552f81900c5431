"""The user's edits to a collection, stored apart from the loaded labels and applied over them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gfdl.datasets.collection import Collection
from gfdl.storage_keys import to_fields, to_stored
from gfdl.text import normalize_name, unify_spelling

_EDITS_KEYS = {
    "states": "states",
    "objects": "objects",
    "names": "names",
    "left_out": "excluded_ids",
    "kept": "confirmed_ids",
    "order": "order",
    "slots": "color_indices",
}


@dataclass(frozen=True)
class Edits:
    """An immutable set of edits. Photos are identified by id, and the state "" means unlabeled."""

    states: dict[int, str] = field(default_factory=dict)  # The new state, by photo id.
    objects: dict[int, str] = field(default_factory=dict)  # Set only by projects in format 2.
    names: dict[str, str] = field(default_factory=dict)  # The new name, by loaded state name.
    excluded_ids: frozenset[int] = frozenset()
    confirmed_ids: frozenset[int] = frozenset()  # Suspected label errors that the user dismissed.
    order: tuple[str, ...] = ()
    color_indices: dict[str, int] = field(default_factory=dict)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """Return the edits that `to_json` serialized as `stored`."""
        values = stored | {"order": tuple(stored["order"])}
        for key in ("states", "objects"):
            values[key] = {int(photo_id): name for photo_id, name in stored[key].items()}
        for key in ("left_out", "kept"):
            values[key] = frozenset(stored[key])
        return cls(**to_fields(values, _EDITS_KEYS))

    def to_json(self) -> dict[str, Any]:
        """Return the edits as a JSON-compatible dictionary, by their keys on disk."""
        id_lists = {"left_out": sorted(self.excluded_ids), "kept": sorted(self.confirmed_ids)}
        return to_stored(self, _EDITS_KEYS) | id_lists

    def apply(self, raw_collection: Collection) -> Collection:
        """Return `raw_collection` with the edits applied. Excluded photos are only flagged."""
        ids = pd.Series(raw_collection.ids)
        raw_states = raw_collection.table.state.fillna("")
        name_by_key = {_normalize_key(old): new for old, new in self.names.items()}
        renames = {
            name: name_by_key.get(_normalize_key(name), name) for name in raw_states.unique()
        }
        states = ids.map(self.states).astype("str").fillna(raw_states.map(renames))
        unedited_states = raw_states[states == raw_states].unique()
        state_column = pd.array(unify_spelling(states, unedited_states), "str")
        table = raw_collection.table.assign(state=state_column)
        if self.objects:
            objects = ids.map(self.objects).astype("str").fillna(raw_collection.table.object)
            table["object"] = objects.replace("", None).astype("str")
        is_excluded = ids.isin(self.excluded_ids).to_numpy()
        return replace(
            raw_collection,
            table=table,
            provenance=raw_collection.provenance.assign(is_excluded=is_excluded),
            color_indices=self.color_indices or raw_collection.color_indices,
            order=self.order or raw_collection.order,
            original_names={normalize_name(new): old for old, new in self.names.items()},
        )

    def relabel(self, ids: ArrayLike, states: ArrayLike) -> Self:
        """Return edits that give the photos `ids` the `states`: one name, or one for each id."""
        ids = _to_id_list(ids)
        names = np.broadcast_to(np.asarray(states, object), len(ids))
        state_by_id = dict(zip(ids, map(normalize_name, names), strict=True))
        return replace(self, states=self.states | state_by_id)

    def rename_states(self, names: Mapping[str, str]) -> Self:
        """Return edits that apply `names`, from current name to new. Equal new names merge."""
        name_by_key = {
            _normalize_key(old): normalize_name(new) for old, new in names.items() if new != old
        }
        first_renamed_keys = name_by_key.keys() - set(map(_normalize_key, self.names))
        identity_names = {old: old for old in names if _normalize_key(old) in first_renamed_keys}
        order = [name_by_key.get(_normalize_key(state), state) for state in self.order]
        return replace(
            self,
            states=_rename_values(self.states, name_by_key),
            names=_rename_values(self.names | identity_names, name_by_key),
            order=tuple(dict.fromkeys(order)),
        )

    def follow_renamed_states(self, source_renames: Mapping[str, str]) -> Self:
        """Return edits for a source whose states were renamed on disk.

        `source_renames` maps each old loaded name to the new one. A name that the user gave to a
        state takes precedence.
        """
        user_name_by_key = {_normalize_key(old): new for old, new in self.names.items()}
        name_by_key = {}
        user_names = {}
        for old, new in source_renames.items():
            key = _normalize_key(old)
            if key in user_name_by_key:
                user_names[new] = user_name_by_key[key]
            else:
                name_by_key[key] = new
        return replace(
            self,
            states=_rename_values(self.states, name_by_key),
            names=_rename_values(self.names, name_by_key) | user_names,
            order=tuple(name_by_key.get(_normalize_key(state), state) for state in self.order),
        )

    def exclude(self, ids: ArrayLike, is_excluded: bool = True) -> Self:
        """Return edits that exclude the photos `ids`, or restore them if not `is_excluded`."""
        return replace(self, excluded_ids=_set_membership(self.excluded_ids, ids, is_excluded))

    def confirm(self, ids: ArrayLike, is_confirmed: bool = True) -> Self:
        """Return edits that confirm the labels of `ids`, or revoke that if not `is_confirmed`."""
        return replace(self, confirmed_ids=_set_membership(self.confirmed_ids, ids, is_confirmed))

    def set_order(self, states: Iterable[str]) -> Self:
        """Return edits with `states` as the state order."""
        return replace(self, order=tuple(states))

    def reset(self) -> Edits:
        """Return empty edits that retain only `color_indices`."""
        return Edits(color_indices=self.color_indices)


def assign_color_indices(before: Collection, after: Collection) -> dict[str, int]:
    """Return each state's color index, for an edit that turns `before` into `after`.

    A state keeps its index, and a renamed state inherits the index of its photos' previous state.
    Removed states stay in the result, since earlier runs display them.
    """
    old_indices = before.palette
    new_indices = {state: old_indices[state] for state in before.states if state in after.states}
    visible_indices = {old_indices[state] for state in before.states}
    previous_states = before.table.state.set_axis(before.ids).reindex(after.ids).to_numpy()
    for state in after.states:
        if state in new_indices:
            continue
        predecessors = pd.Series(previous_states[after.get_state_rows(state)]).value_counts().index
        inherited = (old_indices[name] for name in [state, *predecessors] if name in old_indices)
        unused = (index for index in count() if index not in visible_indices)
        candidates = chain(inherited, unused)
        new_indices[state] = next(
            index for index in candidates if index not in new_indices.values()
        )
    return old_indices | new_indices


def _normalize_key(name: str) -> str:
    return normalize_name(name).casefold()


def _to_id_list(ids: ArrayLike) -> list[int]:
    return np.asarray(ids, int).tolist()


def _rename_values[K](states: dict[K, str], name_by_key: dict[str, str]) -> dict[K, str]:
    return {key: name_by_key.get(_normalize_key(state), state) for key, state in states.items()}


def _set_membership(members: frozenset[int], ids: ArrayLike, is_member: bool) -> frozenset[int]:
    id_list = _to_id_list(ids)
    return members.union(id_list) if is_member else members.difference(id_list)
