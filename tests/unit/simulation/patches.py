"""Merge patches and strategic merge patches."""

_MERGE_KEYS = {
    "conditions": "type",
    "containers": "name",
    "initContainers": "name",
    "ownerReferences": "uid",
}


def patched(value, patch, *, strategic):
    """Return the result, and leave `value` as it is."""
    if not isinstance(patch, dict):
        return patch
    result = dict(value) if isinstance(value, dict) else {}
    for key, change in patch.items():
        if change is None:
            result.pop(key, None)
        elif strategic and key in _MERGE_KEYS:
            result[key] = _merged_list(result.get(key, []), change, _MERGE_KEYS[key])
        else:
            result[key] = patched(result.get(key), change, strategic=strategic)
    return result


def _merged_list(items, changes, key):
    merged = {item[key]: item for item in items}
    for change in changes:
        merged[change[key]] = patched(merged.get(change[key]), change, strategic=True)
    return list(merged.values())
