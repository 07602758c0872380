"""The disk: atomic writes, locks, versioned documents and folders of results."""
