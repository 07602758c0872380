from labelnoise.experiments.data_folders import DataFolders, MissingDataError, cache_folder  # noqa: F401
