-- One row per first subject of a crowd and pod that holds cards on a node where those are all that it lacks.
-- `is_older_self` marks a pod of an earlier revision of the subject's own Deployment.
select
    subject,
    code,
    node,
    free,
    wanted,
    holders.* exclude (node, unit, family, controller, created),
    coalesce(
        holders.family = own.family and holders.controller <> own.controller
            and holders.created <= own.created,
        false
    ) as is_older_self
from (select * from crowds where subject = crowd and would_do)
inner join (select node, proxy from like_nodes) using (proxy)
inner join (select subject, family, controller, created from src_subjects) as own using (subject)
inner join src_card_holders as holders using (node, unit)
