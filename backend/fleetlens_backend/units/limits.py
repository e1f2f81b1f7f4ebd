"""How much one unit may ask of the server, apart from readings. Each limit is far above real use."""

from fleetlens_backend.units.allowances import Limit

MOST_UNITS = 100_000
MOST_STATUS_BYTES = 64 * 1024

HEARTBEATS = Limit("heartbeats", 100, 864_000)
FETCHES = Limit("requests for part of a file", 256, 4_320_000)
PICTURES = Limit("pictures", 200, 172_800)
PICTURE_KILOBYTES = Limit("kB of pictures", 500_000, 500_000)
MOVES = Limit("changes of machine, route or line", 20, 50)
NEW_PLACES = Limit("pictures of a coil, line or run that no reading has named", 50, 200)
GAPS = Limit("gaps in counting", 500, 1440)
CAMERA_TROUBLES = Limit("camera faults", 20, 144)

# Of the whole fleet's. One change is passed on at once, but a stream of them must not slow ingest.
SWEEPING = Limit("milliseconds of rewriting settings", 10_000, 4_320_000)

# Beyond this, what a unit does wrong is no longer written down.
COMPLAINTS = Limit("complaints", 5, 144)
