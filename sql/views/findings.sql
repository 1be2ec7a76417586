-- One row per pool and code.
select code, severity, pool, nodes, message
from src_findings
