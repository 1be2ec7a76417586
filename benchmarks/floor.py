"""The least that any client must do: read the same pages over HTTP, and parse nothing."""

import http.client
import re
import ssl
import sys
import zlib
from urllib.parse import quote

port, authority, token = sys.argv[1:]
context = ssl.create_default_context(cafile=authority)
context.verify_flags &= ~ssl.VERIFY_X509_STRICT
connection = http.client.HTTPSConnection("127.0.0.1", int(port), context=context)
dra = "/apis/resource.k8s.io/v1"
for path in ("/api/v1/nodes", f"{dra}/resourceslices", f"{dra}/deviceclasses"):
    more = ""
    while True:
        headers = {"Authorization": f"Bearer {token}", "Accept-Encoding": "gzip"}
        connection.request("GET", f"{path}?limit=500{more}", headers=headers)
        response = connection.getresponse()
        body = response.read()
        if response.status != 200:
            sys.exit(body.decode())
        if response.getheader("Content-Encoding") == "gzip":
            body = zlib.decompress(body, wbits=31)
        if not (found := re.search(rb'"continue":"([^"]+)"', body[:2000])):
            break
        more = f"&continue={quote(found[1])}"
