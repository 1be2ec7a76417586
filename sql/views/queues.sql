-- One row per queue of Kueue, Volcano or KAI, and flavor and resource that it counts.
select * from src_queues
order by program, name, flavor, resource
