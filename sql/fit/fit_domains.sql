-- One row per ask and value of the label that it is counted within, the roomiest first.
select ask, domain as value, count(*) as nodes, sum(copies) as copies
from fit_nodes
where domain is not null
group by ask, domain
order by ask, sum(copies) desc, domain
