"""Moving from Apache Nutch: its configuration, and a Solr core that it filled."""
