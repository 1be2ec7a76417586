-- One row per ask whose every term names nodes. The scheduler then looks at no others.
with terms as (
    select ask, term, list(distinct "values"[1]) filter (key is null and operator = 'In') as names
    from src_ask_requirements
    where need = 1
    group by ask, term
)

select ask, coalesce(list(names[1]) filter (len(names) = 1), []) as names
from terms
group by ask
having bool_and(names is not null)
