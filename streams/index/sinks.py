"""Chooses a crawl's search index. Each kind is imported only when it is the one."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from streams.config import IndexConfig
from streams.index.sink import Sink


def sink_opener(config: IndexConfig, builtin_path: Path | None) -> Callable[[], Sink] | None:
    """None if indexing is off, or there is nothing to write to."""
    if not config.enabled:
        return None
    if config.writer:
        from streams.index.plugin_sink import PluginSink

        return partial(PluginSink, config.writer, config.writer_target)
    if config.solr:
        from streams.index.solr import SolrIndex

        return partial(SolrIndex, config)
    if builtin_path is None:
        return None
    from streams.index.builtin import BuiltinIndex

    return partial(BuiltinIndex, builtin_path)


def check_sink(config: IndexConfig) -> None:
    """Raise `CrawlError` unless the plugin loads, or the core answers and fits. Writes nothing."""
    if not config.enabled:
        return
    if config.writer:
        from streams.plugins import load_plugin

        load_plugin("index_writers", config.writer)
    elif config.solr:
        from streams.index.solr import SolrIndex

        with closing(SolrIndex(config)) as solr:
            solr.check()
