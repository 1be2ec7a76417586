-- One row per ask and proxy whose nodes all have room for the same number of copies.
select ask, proxy, min(greatest(free, 0) // wanted) as copies
from fit_room
group by ask, proxy
having copies = min(greatest(scantest, 0) // wanted)
