"""Crawl the seeds' origins with a peer: python -m benchmarks.peers PEER OUTPUT.jsonl SEED...

Each writes every HTML page's URL, title, text and links. None inverts links, dedups or survives a crash.
"""

import asyncio
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import can_ada
from selectolax.lexbor import LexborHTMLParser

CONNECTIONS = 64
CONNECTIONS_PER_HOST = 16

Page = dict[str, Any]


def is_within(url: str, origins: set[str]) -> bool:
    return url[: url.find("/", len("https://"))] in origins


def parse_fast(url: str, body: bytes, origins: set[str]) -> Page:
    tree = LexborHTMLParser(body)
    base = can_ada.parse(url)
    anchors: dict[str, str] = {}
    for node in tree.css("a[href]"):
        href = (node.attrs.get("href") or "").partition("#")[0]
        if href and href not in anchors:
            anchors[href] = node.text()
    links = []
    for href, anchor in anchors.items():
        try:
            target = (base + href).href
        except ValueError:
            continue
        if is_within(target, origins):
            links.append((target, anchor))
    tree.strip_tags(["script", "style"])
    title = tree.css_first("title")
    text = " ".join(tree.body.text(separator=" ").split()) if tree.body else ""
    return {"url": url, "title": title and title.text(), "text": text, "links": links}


def run_scrapy(output: str, seeds: list[str], origins: set[str], tuned: bool) -> None:
    import scrapy
    from scrapy.crawler import CrawlerProcess
    from scrapy.linkextractors import LinkExtractor

    seen = set(seeds)
    extractor = LinkExtractor()

    def parse_stock(response: Any) -> Page:
        words = response.xpath("//body//text()[not(parent::script or parent::style)]").getall()
        links = [
            (link.url.partition("#")[0], link.text)
            for link in extractor.extract_links(response)
            if is_within(link.url, origins)
        ]
        title = response.css("title::text").get()
        text = " ".join(" ".join(words).split())
        return {"url": response.url, "title": title, "text": text, "links": links}

    class Site(scrapy.Spider):  # type: ignore[misc]
        name = "site"
        start_urls = seeds

        def parse(self, response: Any) -> Iterator[Any]:
            if not isinstance(response, scrapy.http.HtmlResponse):
                return
            page = parse_fast(response.url, response.body, origins) if tuned else parse_stock(response)
            yield page
            for target, _ in page["links"]:
                if target not in seen:
                    seen.add(target)
                    yield scrapy.Request(target, dont_filter=True)

    settings = {
        "LOG_LEVEL": "ERROR",
        "CONCURRENT_REQUESTS": CONNECTIONS,
        "CONCURRENT_REQUESTS_PER_DOMAIN": CONNECTIONS_PER_HOST,
        "DOWNLOAD_DELAY": 0,
        "ROBOTSTXT_OBEY": True,
        "COOKIES_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
        "FEEDS": {output: {"format": "jsonlines", "overwrite": True}},
    }
    if tuned:
        settings["ASYNCIO_EVENT_LOOP"] = "uvloop.Loop"
    process = CrawlerProcess(settings)
    process.crawl(Site)
    process.start()


async def run_floor(output: str, seeds: list[str], origins: set[str]) -> None:
    import aiohttp
    import orjson
    import yarl

    seen = set(seeds)
    queue: asyncio.Queue[str] = asyncio.Queue()
    for seed in seeds:
        queue.put_nowait(seed)

    async def visit(client: aiohttp.ClientSession, url: str) -> None:
        async with client.get(yarl.URL(url, encoded=True), allow_redirects=False) as response:
            body = await response.read()
        if response.status != 200 or response.content_type != "text/html":
            return
        page = parse_fast(url, body, origins)
        pages.write(orjson.dumps(page) + b"\n")
        for target, _ in page["links"]:
            if target not in seen:
                seen.add(target)
                queue.put_nowait(target)

    async def work(client: aiohttp.ClientSession) -> None:
        while True:
            url = await queue.get()
            try:
                await visit(client, url)
            except aiohttp.ClientError as error:
                print(f"{url}: {error}", file=sys.stderr)
            finally:
                queue.task_done()

    connector = aiohttp.TCPConnector(limit=CONNECTIONS, limit_per_host=CONNECTIONS_PER_HOST)
    with Path(output).open("wb") as pages:
        async with aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar()) as client:
            workers = [asyncio.create_task(work(client)) for _ in range(CONNECTIONS)]
            await queue.join()
            for worker in workers:
                worker.cancel()


def main() -> None:
    peer, output, *seeds = sys.argv[1:]
    origins = {can_ada.parse(seed).origin for seed in seeds}
    if peer == "floor":
        import uvloop

        uvloop.run(run_floor(output, seeds, origins))
    else:
        run_scrapy(output, seeds, origins, tuned={"scrapy": False, "scrapy-tuned": True}[peer])


if __name__ == "__main__":
    main()
