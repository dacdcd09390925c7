"""The few shapes that all parts share: a record, an entry and a filter."""
