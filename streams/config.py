"""Every setting, with its type and default. `docs/configuration.md` explains them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
MEBIBYTE = 1 << 20

LONGEST_INTERVAL = 3650 * DAY
LARGEST_RESPONSE = 64 * MEBIBYTE

Seconds = Annotated[float, Meta(ge=0, le=LONGEST_INTERVAL)]
PositiveSeconds = Annotated[float, Meta(gt=0, le=LONGEST_INTERVAL)]
Count = Annotated[int, Meta(ge=0, lt=1 << 53)]
PositiveCount = Annotated[int, Meta(ge=1, lt=1 << 31)]


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class CrawlConfig(Section, frozen=True):
    scope: Literal["prefix", "host", "domain", "any"] = "host"
    depth: Count | None = None
    max_pages: Count | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    add_new_urls: bool = True
    inherit: tuple[str, ...] = ()
    orphan_seconds: Seconds = 14 * DAY


class FetchConfig(Section, frozen=True):
    agent: str = "streamcrawl"
    agent_aliases: tuple[str, ...] = ()
    contact: str = ""
    delay: Seconds = 1.0
    connections_per_host: PositiveCount = 1
    fast_hosts: tuple[str, ...] | None = None
    connections: PositiveCount = 512
    allow_networks: tuple[str, ...] = ()
    timeout_seconds: PositiveSeconds = 30.0
    max_bytes: Annotated[int, Meta(ge=1, le=LARGEST_RESPONSE)] = LARGEST_RESPONSE
    max_crawl_delay: Seconds = 10 * MINUTE
    max_redirects: Annotated[int, Meta(ge=0, le=30)] = 10


class ScheduleConfig(Section, frozen=True):
    mode: Literal["adaptive", "fixed"] = "adaptive"
    interval_seconds: PositiveSeconds = DAY
    min_seconds: PositiveSeconds = HOUR
    max_seconds: PositiveSeconds = 30 * DAY
    force_seconds: PositiveSeconds = 90 * DAY
    retry_limit: PositiveCount = 5


class LinksConfig(Section, frozen=True):
    max_outlinks: Count = 50_000
    max_inlinks: Count = 10_000
    max_anchors: Count = 100
    max_anchor_length: Annotated[int, Meta(ge=0, le=1000)] = 100


class DedupConfig(Section, frozen=True):
    enabled: bool = True
    signature: Literal["text", "bytes", "profile"] = "text"
    order: Literal["stable", "nutch"] = "stable"
    canonical: bool = True


class DeletesConfig(Section, frozen=True):
    grace_seconds: Seconds = 14 * DAY
    hold: bool = True
    hold_seconds: Seconds = DAY


class IndexConfig(Section, frozen=True):
    enabled: bool = True
    solr: str = ""
    id_style: Literal["hash", "url"] = "hash"


class KafkaConfig(Section, frozen=True):
    brokers: str = ""
    name: str = "crawl"
    partitions: Annotated[int, Meta(ge=1, le=1024)] | None = None
    standbys: Count = 1
    session_seconds: Annotated[float, Meta(ge=6, le=300)] = 10.0


class Config(Section, frozen=True):
    crawl: CrawlConfig = field(default_factory=CrawlConfig)
    fetch: FetchConfig = field(default_factory=FetchConfig)
    schedule: ScheduleConfig = field(default_factory=ScheduleConfig)
    links: LinksConfig = field(default_factory=LinksConfig)
    dedup: DedupConfig = field(default_factory=DedupConfig)
    deletes: DeletesConfig = field(default_factory=DeletesConfig)
    index: IndexConfig = field(default_factory=IndexConfig)
    kafka: KafkaConfig = field(default_factory=KafkaConfig)
