"""Names what has no counterpart here, and what is done differently on purpose."""

import re
from fnmatch import fnmatchcase

from streams.nutch.translation import Translation

# The first pattern that matches gives the reason.
_PROPERTY_REASONS = {
    "http.proxy.username http.proxy.password": "a login is not copied; see fetch.proxy_secret",
    "http.proxy.exception.list": "every request goes through fetch.proxy",
    "solr.auth*": "a login is not copied; give the URL with USER:PASSWORD@ in STREAMCRAWL_SOLR",
    "http.agent.*": "User-Agent holds only the name, our version and fetch.contact",
    "http.robot*": "robots.txt is always obeyed, as RFC 9309 says",
    "http.tls.*": "certificates are always checked; fetch.ca_file adds a private CA",
    "http.timeout": "http.time.limit takes its place",
    "fetcher.server.min.delay": "Nutch uses it only with several threads for a queue",
    "generate.max.count": "there are no rounds; traps.max_pages_per_host bounds a host",
    "generate.* crawl.gen.* fetcher.timelimit.* fetcher.parse fetcher.throughput.*": "there are no rounds",
    "fetcher.store.* segment.*": "there are no segments; warc.dir keeps the bodies",
    "hadoop.* mapred* io.* fs.* dfs.* yarn.* storage.* gora.* plugin.folders": "there is no Hadoop or Java",
    "db.fetch.schedule.adaptive.*_interval": "Nutch uses it only with an adaptive schedule class",
    "db.fetch.schedule.*": "the rates of the adaptive schedule are fixed",
    "*.ignore.internal.links": "links within a host are always followed, and their anchors kept",
    "db.update.purge.* indexer.delete*": "dead, duplicate and noindex pages are always deleted",
    "db.score.*": "scores have no settings, except a seed's own",
    "scoring.depth.* urlmeta.* urlfilter.*.file solr.server.url": "no active plugin's setting uses it",
    "metatags.* headings* index.*": "description and keywords are always indexed; see parse.fields for more",
    "file.* ftp.*": "only http and https are crawled",
}
_PLUGIN_REASONS = {
    "protocol-file protocol-ftp protocol-smb": "only http and https are crawled",
    "protocol-htmlunit protocol-selenium protocol-interactiveselenium parse-js": "JavaScript is not read",
    "urlfilter-automaton urlfilter-fast urlfilter-ignoreexempt": "write its file as regex filter rules",
    "urlnormalizer-host urlnormalizer-protocol urlnormalizer-slash urlnormalizer-ajax": (
        "write its rules in regex-normalize.xml"
    ),
    "urlnormalizer-querystring": "parameters keep their order; a url_rules plugin can sort them",
    "parse-zip parse-ext parse-swf": "a parsers plugin can read other types",
    "parsefilter-regex parsefilter-naivebayes index-links index-static index-replace index-geoip "
    "index-jexl-filter index-arbitrary creativecommons microformats-reltag subcollection tld": (
        "see parse.fields, or write a fields plugin"
    ),
    "indexer-elastic indexer-elastic-rest indexer-opensearch-1x indexer-cloudsearch indexer-kafka "
    "indexer-rabbit indexer-csv indexer-dummy exchange-jexl mimetype-filter": (
        "write an index_writers plugin, or use `streamcrawl export`"
    ),
    "scoring-link scoring-similarity scoring-metadata": "there is one link score; see also crawl.inherit",
    "publish-rabbitmq": "the changes topic tells what is added, changed and removed",
}
_COVERED_PLUGINS = re.compile(
    "protocol-(http|httpclient|okhttp)|parse-(html|tika|metatags|text|pdf)|index-(basic|anchor|more|metadata)"
    "|urlfilter-(regex|prefix|suffix|validator|domain(denylist|blacklist)?)|urlnormalizer-(basic|pass|regex)"
    "|scoring-(opic|depth|orphan)|indexer-solr|language-identifier|feed|headings|urlmeta"
    "|lib-.*|nutch-extensionpoints"
)
# Each applies unless nutch-site.xml sets the property.
_OTHER_DEFAULTS = {
    "http.content.limit": "bodies are read up to 64 MiB, where Nutch stops at 1 MiB",
    "db.max.outlinks.per.page": "all of a page's links are followed, where Nutch keeps 100",
    "fetcher.max.crawl.delay": "a Crawl-delay of up to 600 s is waited out, where Nutch gives up above 30 s",
    "db.signature.class": "duplicates are found by their text, where Nutch compares bytes",
    "http.tls.certificates.check": "certificates are checked; fetch.ca_file adds a private CA",
    "indexer.delete.robots.noindex": "noindex pages are kept out of the index",
}
_ALWAYS = {
    "fetch.allow_networks": "private addresses are refused, except for the seeds given to `crawl` itself",
    "rules.strip_common_parameters": "session and tracking parameters are taken out of URLs",
    "crawl.sitemaps, crawl.feeds": "sitemaps and feeds are found and read",
}


def properties(out: Translation) -> None:
    """Never quotes a value, since any of them may be a password."""
    for name in out.nutch.unasked():
        reasons = (
            reason
            for patterns, reason in _PROPERTY_REASONS.items()
            if any(fnmatchcase(name, pattern) for pattern in patterns.split())
        )
        out.skip(name, next(reasons, "there is no such setting"))
    for file in out.nutch.included_files:
        out.skip(file, "included files are not read; copy its properties into nutch-site.xml")


def plugins(out: Translation) -> None:
    for names, reason in _PLUGIN_REASONS.items():
        for name in filter(out.nutch.has_plugin, names.split()):
            out.skip(f"plugin {name}", reason)
    for name in out.nutch.named_plugins():
        if not _COVERED_PLUGINS.fullmatch(name) and not any(
            name in names.split() for names in _PLUGIN_REASONS
        ):
            out.skip(f"plugin {name}", "it has no counterpart, and Java plugins cannot be run")


def defaults(out: Translation) -> None:
    for name, how in (_OTHER_DEFAULTS | _ALWAYS).items():
        if not out.nutch.is_chosen(name):
            out.differ(name, how)


STEPS = (plugins, properties, defaults)
