-- One row per subject that was asked about and has no cause, with what could not be judged.
select subject, [
    point for point in open_points
    if point not in ('pod affinity', 'pod anti-affinity', 'anti-affinity of running pods', 'topology spread')
        and not (point = 'claims' and is_exact is true)
] as open_points
from verdicts
anti join causes using (subject)
left join (select ask, bool_and(is_exact is true) as is_exact from src_device_needs group by ask) using (ask)
where state = 'asked'
