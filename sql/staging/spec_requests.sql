-- One row per distinct pod and resource that it requests.
select spec, priority, entry.key as resource, entry.value as amount
from (select spec, priority, unnest(map_entries(requests)) as entry from src_specs)
